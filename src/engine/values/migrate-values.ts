import type { ClusterReader } from '../../cluster/types.js'
import { type Logger, silentLogger } from '../../errors-and-logs/logger.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import type { Change } from '../../registry/compile.js'
import type { Registry } from '../../registry/registry.js'
import { Documents } from '../../values/documents/documents.js'
import { DECRYPTED } from '../../values/file-path.js'
import { Repo } from '../../values/repo.js'
import type { Validate } from '../../values/schema.js'
import { readDeferred, readVersion, stampFile, writeDeferred, writeVersion } from '../../values/stamp.js'
import { type FileChange, refuseUnfinishedWrite, type Store } from '../../values/store.js'
import type { ReadonlyValues } from '../functions.js'
import type { Mode } from '../guard.js'
import type { Stamp } from '../pending.js'
import type { Plan } from '../plan.js'
import { type FileReport, type MigrationReport, stepId } from '../report.js'
import { check, type Checks } from './checks.js'
import { ValuesSteps, type ValuesStepsRequest } from './values-steps.js'
import { viewOf } from './values-view.js'

export interface ValuesRequest extends ValuesStepsRequest, Checks {
  registry: Registry
  mode: Mode
  validate?: Validate | undefined
  /** Fills a store that holds no repo yet. */
  seed?: ((repo: Repo, logger: Logger) => void) | undefined
}

export type ValuesReport = Pick<MigrationReport, 'from' | 'to' | 'files' | 'steps' | 'diff' | 'problems' | 'verify'>

export interface OpenRepo {
  repo: Repo
  stamp: Stamp
  /** It was seeded in this run, and is in memory only. */
  isNew: boolean
}

/** Opens the repo, as its only writer where there may be something to write. */
export function withRepo<T>(
  store: Store,
  target: number,
  { registry, mode, seed, logger }: ValuesRequest,
  work: (opened: OpenRepo) => Promise<T>,
): Promise<T> {
  const open = (): OpenRepo => {
    const repo = new Repo(store, registry.layout, { logger })
    const isNew = seed !== undefined && stampFile(repo) === undefined
    if (isNew) {
      seed(repo, logger)
      repo.stamp(target)
    }
    return { repo, stamp: { version: readVersion(repo), deferred: readDeferred(repo) }, isNew }
  }
  if (mode.files === 'preview') {
    refuseUnfinishedWrite(store)
    return work(open())
  }
  // With nothing to do, not even a lock is written.
  const opened = store.hasLeftovers() || seed ? undefined : open()
  const isSettled = opened?.stamp.version === target && opened.stamp.deferred.length === 0
  return isSettled ? work(opened) : store.exclusively(() => work(open()))
}

/** Takes the repo to the plan's version, all or nothing. It returns the values as the later steps are to read them. */
export async function migrateValues(
  { repo, stamp, isNew }: OpenRepo,
  plan: Plan,
  pending: Change[],
  cluster: ClusterReader,
  request: ValuesRequest,
): Promise<{ report: ValuesReport; repo: Repo }> {
  const { mode, validate, logger, signal } = request
  const { store } = repo
  // A broken file is refused even where no pending version would have looked at it.
  if (plan.versions.length + plan.resumed.length > 0) repo.readSharedFiles()

  const steps = await new ValuesSteps(repo, cluster, request).run(plan, pending)
  const from = isNew ? null : stamp.version
  const ran = steps.filter(({ status }) => status === 'previewed')
  const unwritten = (because: string, findings = {}): { report: ValuesReport; repo: Repo } => {
    for (const step of ran) step.reason = `Not written, because ${because}.`
    return { report: { from, to: stamp.version, files: [], steps, ...findings }, repo }
  }
  if (steps.some(({ status }) => status === 'failed')) return unwritten('a later step failed')
  if (plan.to !== stamp.version) writeVersion(repo, plan.to)
  const undone = steps.filter(
    ({ version, kind, status }) => kind === 'discovery' && status !== 'previewed' && version <= plan.to,
  )
  writeDeferred(repo, undone.map(stepId))
  validate?.(repo, repo.layout.documents && new Documents(repo, ran.length > 0 ? silentLogger : logger).select())

  const changes = repo.files.changes()
  const findings = await check(repo, { changes, from: stamp.version, to: plan.to }, request)
  if (findings.problems) return unwritten(`${findings.verify ? '--verify' : '--strict'} stopped the run`, findings)
  const report = { from, to: plan.to, files: changes.map(describe), steps, ...findings }
  warnOfDecryptedCopies(changes, logger)
  if (mode.files === 'preview') {
    await store.check(changes)
    const { unifiedDiff } = await import('../../values/diff.js')
    return { report: { ...report, diff: unifiedDiff(changes, store) }, repo }
  }
  if (signal.aborted) throw new Refusal('Interrupted. Nothing was written.', 'interrupted')
  // The version goes last, so that it never claims more than the other files hold.
  const last = stampFile(repo)
  await store.commit([...changes.filter(({ path }) => path !== last), ...changes.filter(({ path }) => path === last)])
  for (const step of ran) step.status = 'applied'
  // The one in memory would look for a moved file in its old place.
  return { report, repo: changes.length > 0 ? new Repo(store, repo.layout) : repo }
}

/** What a cluster function gets. */
export function valuesToRead(repo: Repo): ReadonlyValues {
  if (!repo.layout.documents) return viewOf(repo)
  throw new Refusal(
    'A cluster function has no values with layout.documents, where each document has its own. Read the cluster instead.',
    'bad-function',
  )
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
