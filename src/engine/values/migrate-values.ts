import type { ClusterReader } from '../../cluster/types.js'
import type { Logger } from '../../errors-and-logs/logger.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import type { Registry } from '../../registry/registry.js'
import { DECRYPTED } from '../../values/file-path.js'
import { Repo } from '../../values/repo.js'
import { readDeferred, readVersion, stampFile, writeDeferred, writeVersion } from '../../values/stamp.js'
import { type FileChange, refuseUnfinishedWrite, type Store } from '../../values/store.js'
import type { Value } from '../../yaml/value.js'
import type { FunctionTable } from '../functions.js'
import type { Mode } from '../guard.js'
import { planValues } from '../plan.js'
import type { FileReport, MigrationReport } from '../report.js'
import { ValuesSteps } from './values-steps.js'

export interface ValuesRequest {
  registry: Registry
  functions: FunctionTable
  mode: Mode
  /** Refuses a result that must not be written. */
  validate?: ((values: Value) => void) | undefined
  /** Fills a store that holds no repo yet. */
  seed?: ((repo: Repo) => void) | undefined
  logger: Logger
  signal: AbortSignal
}

export type ValuesReport = Omit<MigrationReport, 'objects' | 'dryRun'>

/**
 * Takes the repo to `target`, all or nothing. `reachCluster` is called once the plan stands and before anything is
 * written, so that a cluster which cannot be reached leaves the repo as it was.
 */
export async function migrateValues(
  store: Store,
  target: number,
  request: ValuesRequest,
  reachCluster: () => Promise<ClusterReader | undefined>,
): Promise<ValuesReport> {
  const run = (): Promise<ValuesReport> => applyAndFlush(store, target, request, reachCluster)
  if (request.mode.files === 'preview') {
    refuseUnfinishedWrite(store)
    return run()
  }
  // With nothing to do, not even a lock is written.
  const repo = new Repo(store, request.registry.layout)
  const isSettled =
    !store.hasLeftovers() && !request.seed && readVersion(repo) === target && readDeferred(repo).length === 0
  return isSettled ? applyAndFlush(store, target, request, reachCluster, repo) : store.exclusively(run)
}

async function applyAndFlush(
  store: Store,
  target: number,
  { registry, functions, mode, validate, seed, logger, signal }: ValuesRequest,
  reachCluster: () => Promise<ClusterReader | undefined>,
  repo = new Repo(store, registry.layout),
): Promise<ValuesReport> {
  const isNew = seed !== undefined && stampFile(repo) === undefined
  if (isNew) {
    seed(repo)
    repo.stamp(target)
  }
  const plan = planValues(registry, functions, { from: readVersion(repo), deferred: readDeferred(repo) }, target)
  const cluster = await reachCluster()
  // A broken file is refused even where no pending version would have looked at it.
  if (plan.changes.length + plan.deferred.length > 0) repo.shape([])

  const { reached, deferred, steps, failed } = await new ValuesSteps(repo, plan, functions, cluster, logger).run()
  const from = isNew ? null : plan.from
  const ran = steps.filter(({ status }) => status === 'previewed')
  if (failed) {
    for (const step of ran) step.reason = 'Not written, because a later step failed.'
    return { from, to: plan.from, files: [], steps }
  }
  if (reached !== plan.from) writeVersion(repo, reached)
  writeDeferred(repo, deferred)
  validate?.(repo.get([]) ?? {})

  const changes = repo.files.changes()
  const report = { from, to: reached, files: changes.map(describe), steps }
  warnOfDecryptedCopies(changes, logger)
  if (mode.files === 'preview') {
    store.check(changes)
    const { unifiedDiff } = await import('../../values/diff.js')
    return { ...report, diff: unifiedDiff(changes) }
  }
  if (signal.aborted) throw new Refusal('Interrupted. Nothing was written.', 'interrupted')
  // The version goes last, so that it never claims more than the other files hold.
  const stamp = stampFile(repo)
  await store.commit([...changes.filter(({ path }) => path !== stamp), ...changes.filter(({ path }) => path === stamp)])
  for (const step of ran) step.status = 'applied'
  return report
}

function describe({ path, before, after }: FileChange): FileReport {
  return { path, change: before ? (after ? 'modified' : 'deleted') : 'created' }
}

function warnOfDecryptedCopies(changes: FileChange[], logger: Logger): void {
  for (const { path, after } of changes) {
    if (after && path.endsWith(DECRYPTED))
      logger.warn(`${path} changes. Encrypt it back to ${path.slice(0, -DECRYPTED.length)} before you commit.`)
  }
}
