import { Refusal } from '../errors-and-logs/refusal.js'
import { didYouMean } from '../errors-and-logs/wording.js'
import { functionsOf } from '../registry/compile.js'
import type { Registry } from '../registry/registry.js'
import type { FunctionTable } from './functions.js'
import { type Ledger, type LedgerContent, ledgerEntry } from './ledger.js'
import { stepId } from './report.js'

/** Declares every step up to a version done, and returns those that were not marked yet. */
export async function markThrough(
  ledger: Ledger,
  through: number,
  request: { registry: Registry; functions: FunctionTable; toolVersion: string; dryRun: boolean },
): Promise<string[]> {
  const { registry, functions, toolVersion, dryRun } = request
  if (through < registry.oldest || through > registry.newest) {
    throw new Refusal(
      `--through ${through} is not in ${registry.file}. Choose a version from ${registry.oldest} to ${registry.newest}, or pass --changes.`,
      'bad-option',
    )
  }
  // An unknown function may be of any kind, so it is marked too.
  const ids = registry.records
    .filter(({ version }) => version <= through)
    .flatMap((record) =>
      functionsOf(record)
        .filter((name) => functions.get(name)?.kind !== 'values')
        .map((name) => stepId({ version: record.version, name })),
    )
  const unmarked = ({ steps }: LedgerContent): string[] => ids.filter((id) => !steps[id]?.marked)
  const marked = unmarked(await ledger.read())
  if (dryRun || marked.length === 0) return marked
  await ledger.update((content) => {
    for (const id of unmarked(content)) {
      const old = content.steps[id]
      content.steps[id] = { ...(old?.status === 'applied' ? old : ledgerEntry('applied', toolVersion)), marked: true }
    }
  })
  return marked
}

/** Makes one step owed again. */
export async function forgetStep(ledger: Ledger, id: string, dryRun: boolean): Promise<void> {
  const ids = Object.keys((await ledger.read()).steps)
  if (!ids.includes(id)) {
    const fix =
      didYouMean(id, ids) ||
      (ids.length > 0
        ? ` Name one as VERSION/NAME, such as ${ids.at(-1) ?? ''}.`
        : ' It is empty: check --context and --state-namespace.')
    throw new Refusal(`The ledger has no step "${id}".${fix}`, 'ledger')
  }
  if (!dryRun) await ledger.update(({ steps }) => Reflect.deleteProperty(steps, id))
}
