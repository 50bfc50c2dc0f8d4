import type { StripOptions } from '../annotations/strip.js'
import type { ClusterReader } from '../cluster/types.js'
import type { Store } from '../values/store.js'
import { notRun, runClusterSteps } from './cluster-steps.js'
import { type Connection, EMPTY_CLUSTER, readOnly } from './connection.js'
import type { LedgerContent } from './ledger.js'
import { migrateValues, type ValuesReport, type ValuesRequest } from './values/migrate-values.js'
import { clusterSteps, targetOf } from './plan.js'
import { type MigrationReport, stepId } from './report.js'

export interface RunRequest extends ValuesRequest {
  /** Absent for a run on the cluster alone. */
  store: Store | undefined
  /** Called only where the mode allows a cluster. */
  connect(): Promise<Connection>
  to?: number | undefined
  assumeEmptyCluster?: boolean | undefined
  /** Runs cluster steps even where the ledger says done. */
  repeatClusterSteps?: boolean | undefined
  /** Called between the flush and the cluster steps. If it throws, they do not run. */
  publish?: ((report: ValuesReport) => Promise<void>) | undefined
  reasonToKeep?: StripOptions['reasonToKeep']
  concurrency: number
  toolVersion: string
}

/** One run: the values first, all or nothing, and then the cluster steps owed. */
export async function runMigration(request: RunRequest): Promise<MigrationReport> {
  const { registry, functions, mode, store, concurrency, reasonToKeep, logger, signal } = request
  const target = targetOf(registry, request.to)

  let online: { connection: Connection; recorded: LedgerContent } | undefined
  const reachCluster = async (): Promise<ClusterReader | undefined> => {
    if (mode.cluster === 'none') return request.assumeEmptyCluster ? EMPTY_CLUSTER : undefined
    const connection = await request.connect()
    online = { connection, recorded: await connection.ledger.read() }
    return readOnly(connection.cluster)
  }
  if (!store) await reachCluster()
  const values = store
    ? await migrateValues(store, target, request, reachCluster)
    : { from: null, to: target, files: [], steps: [] }
  if (values.files.length > 0 && mode.files === 'write') await request.publish?.(values)

  const owed = clusterSteps(registry, functions, target, logger).filter(
    (step) => request.repeatClusterSteps || online?.recorded.steps[stepId(step)]?.status !== 'applied',
  )
  const hasFailed = values.steps.some(({ status }) => status === 'failed')
  const due = owed.filter(({ version }) => version <= values.to && !hasFailed)
  const blocked = owed
    .filter((step) => !due.includes(step))
    .map((step) => notRun(step, 'blocked', 'The values must be migrated first.'))

  const deferral = `${mode.offlineBecause ?? ''} rules out the cluster. The next connected run does it, if the ledger says it is owed.`
  const { cluster, ledger, backup } = online?.connection ?? {}
  const options = backup && { dryRun: mode.cluster === 'preview', concurrency, backup, reasonToKeep }
  const { steps, objects } =
    cluster && ledger && options
      ? await runClusterSteps(due, { cluster, options, logger, signal }, ledger, request.toolVersion)
      : { steps: due.map((step) => notRun(step, 'deferred', deferral)), objects: [] }

  return {
    ...values,
    dryRun: mode.files === 'preview',
    steps: [...values.steps, ...steps, ...blocked].sort((left, right) => left.version - right.version),
    objects,
    ...(backup?.file !== undefined && { backup: backup.file }),
  }
}
