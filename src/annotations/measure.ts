import type { ObjectMeta } from '../cluster/types.js'

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'
/** With the value "true", keeps a sweep off the object. */
export const OPT_OUT = 'specshift/keep-last-applied'
/** The most that the keys and values of one object's annotations may add up to, in UTF-8 bytes. */
export const ANNOTATION_LIMIT = 262_144
export const DEFAULT_THRESHOLD = 102_400

/** RFC 6901: the key's own "/" must not read as a step of the path. */
export const LAST_APPLIED_POINTER = `/metadata/annotations/${LAST_APPLIED.replaceAll('~', '~0').replaceAll('/', '~1')}`

type Annotated = Pick<ObjectMeta, 'annotations'>

export function annotationBytes({ annotations = {} }: Annotated): number {
  let total = 0
  for (const [key, value] of Object.entries(annotations)) total += Buffer.byteLength(key) + Buffer.byteLength(value)
  return total
}

export function lastAppliedBytes({ annotations }: Annotated): number {
  return Buffer.byteLength(annotations?.[LAST_APPLIED] ?? '')
}

export function largestKey({ annotations = {} }: Annotated): string {
  const sizes = Object.entries(annotations).map(([key, value]) => ({ key, bytes: Buffer.byteLength(key + value) }))
  return sizes.sort((left, right) => right.bytes - left.bytes)[0]?.key ?? ''
}

export function isOptedOut({ annotations }: Annotated): boolean {
  return annotations?.[OPT_OUT] === 'true'
}
