import { Refusal } from '../errors-and-logs/refusal.js'
import type { Key } from '../yaml/value.js'

export const EVERY_ITEM = Symbol('[]')
export const EVERY_TEAM = Symbol('{team}')

export type Path = readonly Key[]
/** A path that may stand for many. */
export type Pattern = readonly (Key | typeof EVERY_ITEM | typeof EVERY_TEAM)[]

const STEP = /(?:^|(?<!^)\.)([^.[\]]+)|\[(\d*)\]|\["([^"]*)"\]/gy

export function parsePattern(text: string): Pattern {
  const steps = [...text.matchAll(STEP)]
  const length = steps.reduce((sum, [step]) => sum + step.length, 0)
  if (length === 0 || length < text.length) {
    throw new Refusal(
      `"${text}" is not a path. Join keys with dots, as in a.b[0].c, a.b[].c or a["key.with.dots"].`,
      'bad-registry',
    )
  }
  return steps.map(([, key, index, quotedKey]) => {
    if (index !== undefined) return index === '' ? EVERY_ITEM : Number(index)
    if (key === '{team}') return EVERY_TEAM
    if (key !== undefined && /[{}]/.test(key)) {
      throw new Refusal(`"${text}" has an unknown placeholder. The only one is {team}, as a whole key.`, 'bad-registry')
    }
    return key ?? quotedKey ?? ''
  })
}

export function isPath(pattern: Pattern): pattern is Path {
  return pattern.every((step) => typeof step !== 'symbol')
}

export function toPath(path: string | Path): Path {
  const pattern = typeof path === 'string' ? parsePattern(path) : path
  if (isPath(pattern)) return pattern
  throw new Refusal(
    `"${formatPath(pattern)}" stands for many paths. Loop over values.match() of it instead.`,
    'bad-registry',
  )
}

export function formatPath(pattern: Pattern): string {
  const steps = pattern.map((step) => {
    if (step === EVERY_ITEM) return '[]'
    if (step === EVERY_TEAM) return '.{team}'
    return typeof step === 'number' ? `[${step}]` : /^[^.[\]{}]+$/.test(step) ? `.${step}` : `["${step}"]`
  })
  return steps.join('').replace(/^\./, '')
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((step, index) => step === path[index])
}
