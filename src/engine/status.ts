import type { Logger } from '../errors-and-logs/logger.js'
import type { Registry } from '../registry/registry.js'
import { Repo } from '../values/repo.js'
import { readDeferred, readVersion } from '../values/stamp.js'
import type { Store } from '../values/store.js'
import type { FunctionTable } from './functions.js'
import type { Ledger, LedgerEntry } from './ledger.js'
import { clusterSteps, refuseVersion } from './plan.js'
import { stepId } from './report.js'

export interface ValuesStatus {
  specVersion: number
  pending: number[]
  deferred: string[]
  /** A write was cut short, and the next run will finish it. */
  interrupted: boolean
}

export interface ClusterStatus {
  steps: ({ version: number; name: string; status: string } & Partial<LedgerEntry>)[]
  owed: string[]
}

export function valuesStatus(store: Store, registry: Registry): ValuesStatus {
  const repo = new Repo(store, registry.layout)
  const specVersion = readVersion(repo)
  refuseVersion(registry, specVersion)
  const pending = registry.records.map(({ version }) => version).filter((version) => version > specVersion)
  return { specVersion, pending, deferred: readDeferred(repo), interrupted: store.hasUnfinishedWrite() }
}

export async function clusterStatus(
  ledger: Ledger,
  registry: Registry,
  functions: FunctionTable,
  logger: Logger,
): Promise<ClusterStatus> {
  const recorded = (await ledger.read()).steps
  const steps = clusterSteps(registry, functions, registry.newest, logger).map(({ version, name }) => ({
    version,
    name,
    status: 'owed',
    ...recorded[stepId({ version, name })],
  }))
  return { steps, owed: steps.filter(({ status }) => status !== 'applied').map(stepId) }
}
