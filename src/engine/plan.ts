import type { Logger } from '../errors-and-logs/logger.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { count } from '../errors-and-logs/wording.js'
import { type Change, compile, functionsOf, gapsIn } from '../registry/compile.js'
import { refuseFaults, type Registry } from '../registry/registry.js'
import type { ClusterFunction, DiscoveryFunction, FunctionTable } from './functions.js'

export interface Step<Function> {
  version: number
  name: string
  function: Function
}

export interface ValuesPlan {
  from: number
  /** Discovery steps that an earlier run left undone. */
  deferred: Step<DiscoveryFunction>[]
  changes: Change[]
}

export function targetOf(registry: Registry, to: number | undefined): number {
  if (to === undefined) return registry.newest
  if (Number.isInteger(to) && to >= registry.oldest && to <= registry.newest) return to
  throw new Refusal(
    `--to ${to} is not in ${registry.file}. Choose a version from ${registry.oldest} to ${registry.newest}.`,
    'bad-option',
  )
}

export function refuseVersion(registry: Registry, version: number): void {
  const subject = `${registry.layout.versionFile} is at specVersion ${version}`
  if (version > registry.newest) {
    throw new Refusal(
      `${subject}, which is newer than this registry's newest, ${registry.newest}. Upgrade specshift, or pass a newer registry with --changes.`,
      'wrong-version',
    )
  }
  if (version < registry.oldest) {
    throw new Refusal(
      `${subject}, which is too old: this registry starts from ${registry.oldest}. Pass one that reaches further back with --changes.`,
      'wrong-version',
    )
  }
}

export function planValues(
  registry: Registry,
  functions: FunctionTable,
  stamp: { from: number; deferred: string[] },
  target: number,
): ValuesPlan {
  const { from } = stamp
  refuseVersion(registry, from)
  if (target < from)
    throw new Refusal(
      `The values are at specVersion ${from}, past --to ${target}. To go back, revert the migration's commit.`,
      'bad-option',
    )

  const pending = registry.records.filter(({ version }) => version > from && version <= target)
  const { changes, faults } = compile(registry, pending, [...functions.keys()])
  refuseFaults([...gapsIn(registry, pending, from), ...faults])
  if (from + pending.length !== target)
    throw new Refusal(
      `${registry.file} has no version ${from + pending.length + 1}. Versions must be consecutive.`,
      'bad-registry',
    )

  const deferred = stamp.deferred.map((id) => {
    const [version, name] = [Number.parseInt(id), id.slice(id.indexOf('/') + 1)]
    const found = functions.get(name)
    if (found?.kind === 'discovery') return { version, name, function: found }
    throw new Refusal(
      `${registry.layout.versionFile} still owes the discovery function "${name}", which is unknown. Pass its module with --functions.`,
      'bad-function',
    )
  })
  return { from, deferred, changes }
}

/** The registry's cluster steps up to a version, whatever the repo's own number. */
export function clusterSteps(
  registry: Registry,
  functions: FunctionTable,
  upTo: number,
  logger: Logger,
): Step<ClusterFunction>[] {
  const named = registry.records
    .filter(({ version }) => version <= upTo)
    .flatMap((record) =>
      functionsOf(record).map((name) => ({ version: record.version, name, function: functions.get(name) })),
    )
  const unknown = named.filter((step) => !step.function)
  const latest = unknown.at(-1)
  if (latest) {
    logger.warn(
      `The registry names ${count(unknown.length, 'unknown function')}, the latest "${latest.name}" in version ${latest.version}. ` +
        'Any cluster work of theirs is neither done nor recorded; pass --functions if they have some.',
    )
  }
  return named.filter((step): step is Step<ClusterFunction> => step.function?.kind === 'cluster')
}
