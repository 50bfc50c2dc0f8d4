import { createHash } from 'node:crypto'

/** A short id that changes when any of the parts does. */
export function digestOf(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 24)
}
