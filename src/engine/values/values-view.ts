import isPlainObject from 'lodash/isPlainObject.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import { find, teamsOf } from '../../values/match.js'
import { move } from '../../values/move.js'
import { formatPath, parsePattern, toPath } from '../../values/path.js'
import type { Repo } from '../../values/repo.js'
import { MAX_DEPTH } from '../../yaml/events.js'
import { setChild, type Value, type ValueMap } from '../../yaml/value.js'

/** `'a.b[0]'`, or its steps as `['a', 'b', 0]`, which is safe for keys that hold dots. */
export type ValuesPath = string | readonly (string | number)[]

/** The values repo as one tree. Edits stay in memory until every pending version has been applied. */
export interface Values {
  /** A copy: changing it changes nothing until it is `set`. */
  get(path: ValuesPath): Value | undefined
  has(path: ValuesPath): boolean
  /** Creates missing parents. */
  set(path: ValuesPath, value: unknown): void
  delete(path: ValuesPath): void
  /** Takes comments along, and keeps secrets in companion files. */
  move(from: ValuesPath, to: ValuesPath): void
  /** The existing paths that a pattern with `{team}` or `[]` stands for. */
  match(pattern: string): (string | number)[][]
  teams(): string[]
}

export function viewOf(repo: Repo): Values {
  return {
    get: (path) => repo.get(toPath(path)),
    has: (path) => repo.shape(toPath(path)) !== undefined,
    set(path, value) {
      const steps = toPath(path)
      repo.set(steps, toValue(value, formatPath(steps), steps.length))
    },
    delete: (path) => repo.delete(toPath(path)),
    move: (from, to) => move(repo, toPath(from), toPath(to)),
    match: (pattern) => find(repo, parsePattern(pattern)).map(({ path }) => [...path]),
    teams: () => teamsOf(repo),
  }
}

export function toValue(value: unknown, place: string, depth = 0): Value {
  if (depth > MAX_DEPTH)
    throw new Refusal(`${place} would be nested deeper than the limit of ${MAX_DEPTH} levels.`, 'over-limit')
  if (value === null || ['string', 'number', 'boolean', 'bigint'].includes(typeof value)) return value as Value
  if (Array.isArray(value)) return Array.from(value, (item) => toValue(item, place, depth + 1))
  if (!isPlainObject(value)) {
    throw new Refusal(
      `${place} can only be set to text, a number, a boolean, null, a list or a plain object. To remove it, use delete.`,
      'bad-function',
    )
  }
  const map: ValueMap = {}
  for (const [key, child] of Object.entries(value as object)) {
    if (child !== undefined) setChild(map, key, toValue(child, place, depth + 1))
  }
  return map
}
