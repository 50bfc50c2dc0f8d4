import { DEFAULT_CONCURRENCY } from '../annotations/sweep.js'
import { loadFunctions } from '../runner/load.js'
import type { MigrateOptions } from '../runner/options.js'
import { toolVersion } from '../runner/package-files.js'
import { ApiClient } from '../cluster/client.js'
import type { KubeObject } from '../cluster/types.js'
import { modeFor } from '../engine/guard.js'
import { DEFAULT_STATE_NAMESPACE, Ledger } from '../engine/ledger.js'
import type { MigrationReport } from '../engine/report.js'
import { runMigration } from '../engine/run.js'
import { unifiedDiff } from '../values/diff.js'
import { Repo } from '../values/repo.js'
import type { FileChange } from '../values/store.js'
import type { ValueMap } from '../yaml/value.js'
import { type Fault, Faults, type RecordedRequest } from './faults.js'
import { MemoryCluster } from './memory-cluster.js'
import { FUNCTION_UNDER_TEST, type Scenario, setUpRepo } from './scenario.js'

export interface RunOptions extends Pick<
  MigrateOptions,
  'to' | 'dryRun' | 'local' | 'clusterOnly' | 'assumeEmptyCluster'
> {
  /** Where `DISABLE_SYNC` is read. Default: empty. */
  env?: MigrateOptions['env']
  /** Replaces the scenario's faults from this run on. */
  faults?: readonly Fault[] | undefined
  /** Runs cluster steps even where the ledger says done, as bootstrap does. */
  repeatClusterSteps?: boolean | undefined
}

/** The world after a run. */
export interface RunResult {
  report: MigrationReport
  values: ValueMap
  files: Record<string, string>
  /** What the run changed in the files or, in a dry run, would change. */
  diff: string
  objects: KubeObject[]
  /** What this run's functions asked of the cluster. The ledger's requests are left out. */
  requests: RecordedRequest[]
  logs: { level: 'info' | 'warn'; message: string }[]
}

export interface Harness {
  /** Each run starts from what the one before left. */
  run(options?: RunOptions): Promise<RunResult>
}

/** The real engine on a repo and a cluster in memory. */
export function createHarness(scenario: Scenario): Harness {
  return openHarness(scenario)
}

/** @internal */
export function openHarness(scenario: Scenario): Harness & { cluster: MemoryCluster; files: Map<string, Buffer> } {
  const { store, registry } = setUpRepo(scenario)
  const cluster = new MemoryCluster(scenario.objects, scenario.pageSize)
  cluster.faults = new Faults(scenario.faults)
  // Kept apart, so that a test sees only its own objects and its faults hit only its own requests.
  const ledger = new Ledger(new ApiClient(new MemoryCluster(), { dryRun: false }), 'memory', DEFAULT_STATE_NAMESPACE)

  async function run(options: RunOptions = {}): Promise<RunResult> {
    if (options.faults) cluster.faults = new Faults(options.faults)
    const mode = modeFor(options, options.env ?? {})
    const client = new ApiClient(cluster, { dryRun: mode.cluster === 'preview', retryPace: 0 })
    const [filesBefore, requestsBefore] = [new Map(store.files), cluster.requests.length]
    const logs: RunResult['logs'] = []
    const functions = scenario.function ? { [FUNCTION_UNDER_TEST]: scenario.function } : scenario.functions
    const report = await runMigration({
      ...options,
      ...{ registry, mode, concurrency: DEFAULT_CONCURRENCY, toolVersion: toolVersion() },
      functions: await loadFunctions({ functions }),
      store: options.clusterOnly ? undefined : store,
      connect: () => Promise.resolve({ cluster: client, ledger, backup: { save: () => Promise.resolve() } }),
      logger: {
        info: (message) => logs.push({ level: 'info', message }),
        warn: (message) => logs.push({ level: 'warn', message }),
      },
      signal: new AbortController().signal,
    })
    if (cluster.unmodelled) throw cluster.unmodelled
    return {
      report,
      values: new Repo(store, registry.layout).get([]) as ValueMap,
      files: Object.fromEntries([...store.files].map(([path, bytes]) => [path, bytes.toString()])),
      diff: report.diff ?? unifiedDiff(changesBetween(filesBefore, store.files)),
      objects: cluster.objects,
      requests: cluster.requests.slice(requestsBefore),
      logs,
    }
  }
  return { run, cluster, files: store.files }
}

/** @internal */
export function changesBetween(before: Map<string, Buffer>, after: Map<string, Buffer>): FileChange[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .sort()
    .map((path) => ({ path, before: before.get(path), after: after.get(path) }))
    .filter((change) => !change.after || !change.before?.equals(change.after))
}
