import type { Key } from '../yaml/value.js'
import { EVERY_ITEM, EVERY_TEAM, type Path, type Pattern } from './path.js'
import type { Repo } from './repo.js'

export interface Match {
  path: Path
  team: string | undefined
  /** The index that each `[]` took. */
  indexes: readonly number[]
}

export function teamsOf(repo: Repo): string[] {
  return repo.keys(repo.layout.teams).filter((key) => typeof key === 'string')
}

/** Every path that the pattern stands for, whether or not it has a value. `given` fixes the wildcards it can. */
export function expand(repo: Repo, pattern: Pattern, given?: Match): Match[] {
  let matches: Match[] = [{ path: [], team: given?.team, indexes: [] }]
  for (const step of pattern) {
    matches = matches.flatMap(({ path, team, indexes }): Match[] => {
      if (step === EVERY_TEAM) {
        return (team === undefined ? teamsOf(repo) : [team]).map((name) => ({
          path: [...path, name],
          team: name,
          indexes,
        }))
      }
      if (step !== EVERY_ITEM) return [{ path: [...path, asIndexInList(repo, path, step)], team, indexes }]
      const fixed = given?.indexes[indexes.length]
      const items = fixed === undefined ? repo.keys(path).filter((key) => typeof key === 'number') : [fixed]
      return items.map((index) => ({ path: [...path, index], team, indexes: [...indexes, index] }))
    })
  }
  return matches
}

/** The matches that have a value. */
export function find(repo: Repo, pattern: Pattern): Match[] {
  return expand(repo, pattern).filter(({ path }) => repo.shape(path) !== undefined)
}

/** `a.0` means `a[0]` where `a` is a list. */
function asIndexInList(repo: Repo, parent: Path, key: Key): Key {
  return typeof key === 'string' && /^\d+$/.test(key) && repo.shape(parent) === 'list' ? Number(key) : key
}
