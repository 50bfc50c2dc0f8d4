import type { FunctionTable } from '../engine/functions.js'
import { viewOf } from '../engine/values/values-view.js'
import { silentLogger } from '../errors-and-logs/logger.js'
import { messageOf } from '../errors-and-logs/refusal.js'
import type { Change, Operation } from '../registry/compile.js'
import type { Fault, Registry } from '../registry/registry.js'
import { expand } from '../values/match.js'
import { formatPath, type Pattern } from '../values/path.js'
import type { Repo } from '../values/repo.js'
import { readVersion } from '../values/stamp.js'

/** Paths of the pending versions that find nothing. Each version is applied in memory, for the next to look at. */
export async function unmatchedPaths(
  registry: Registry,
  changes: Change[],
  functions: FunctionTable,
  repo: Repo,
): Promise<Fault[]> {
  const from = readVersion(repo)
  const notes: Fault[] = []
  const apply = (version: number, operations: Operation[]): void => {
    for (const { at, needs, edit } of operations) {
      if (needs && !matchesSomething(repo, needs)) {
        notes.push(
          registry.fault(at, `version ${version}: ${formatPath(needs)} matches nothing in ${repo.store.name}.`),
        )
      }
      edit(repo, silentLogger)
      repo.settle()
    }
  }
  const pending = changes.filter(({ version }) => version > from)
  if (pending.length === 0) {
    return [registry.fault(['changes'], `${repo.store.name} is at specVersion ${from}, so no path was tried on it.`)]
  }
  for (const { version, before, after, functions: names } of pending) {
    try {
      apply(version, before)
      for (const found of names.map((name) => functions.get(name))) {
        if (found?.kind === 'values') await found.run({ values: viewOf(repo), logger: silentLogger })
      }
      apply(version, after)
    } catch (error) {
      const index = registry.records.find((record) => record.version === version)?.index ?? 0
      const message = `version ${version} stops on ${repo.store.name}: ${repo.secrets.redact(messageOf(error))}`
      return [...notes, registry.fault(['changes', index], message)]
    }
  }
  return notes
}

function matchesSomething(repo: Repo, pattern: Pattern): boolean {
  return expand(repo, pattern).some(({ path }) => {
    if (repo.shape(path) !== undefined) return true
    // A relocation can name a word in a list.
    const parent = repo.shape(path.slice(0, -1)) === 'list' ? repo.get(path.slice(0, -1)) : undefined
    return Array.isArray(parent) && parent.includes(path.at(-1) ?? null)
  })
}
