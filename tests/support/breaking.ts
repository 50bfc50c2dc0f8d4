import { resolve } from 'node:path'

/** Options for a command that dies (`kill`) or finds the disk full at its Nth call of these functions of node:fs. */
export const breaking = (how: string, at: number, only?: string) => ({
  env: {
    NODE_OPTIONS: `--import=${resolve('tests/support/break-fs.js')}`,
    BREAK_WITH: how,
    BREAK_AT: String(at),
    ...(only && { BREAK_IN: only }),
  },
})
