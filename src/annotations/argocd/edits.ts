import pRetry from 'p-retry'
import { hasReason } from '../../cluster/api-error.js'
import type { Cluster, ObjectName } from '../../cluster/types.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import {
  type ApplicationObject,
  APPLICATIONS,
  failuresOf,
  isAutomated,
  isRunning,
  SERVER_SIDE,
  syncOptionsOf,
} from './application.js'

const REFRESH = 'argocd.argoproj.io/refresh'
const REFRESH_PATCH = { metadata: { annotations: { [REFRESH]: 'normal' } } }
const FIRST_REFRESH_MS = 3000
const CONFLICT_RETRIES = 10
const TERMINATION_MS = 60_000
const TERMINATIONS = 5

/** Sends the merge patch that `decide` makes of a fresh read, if any. The controller writes often, so races are usual. */
async function edit(
  cluster: Cluster,
  name: ObjectName,
  decide: (current: ApplicationObject) => { metadata?: object; spec?: object; status?: object } | undefined,
): Promise<boolean> {
  const attempt = async (): Promise<boolean> => {
    const current = await cluster.get(APPLICATIONS, name)
    if (!current) throw new Refusal('It was deleted meanwhile.', 'api-error')
    const patch = decide(current)
    if (!patch) return false
    const metadata = { ...patch.metadata, resourceVersion: current.metadata.resourceVersion }
    await cluster.patch(APPLICATIONS, name, { ...patch, metadata }, { metadataOnly: true })
    return true
  }
  return pRetry(attempt, {
    retries: CONFLICT_RETRIES,
    minTimeout: 0,
    shouldRetry: ({ error }) => hasReason(error, 'conflict'),
  })
}

/** Whether the option had to be added. */
export function enableServerSideApply(cluster: Cluster, name: ObjectName): Promise<boolean> {
  return edit(cluster, name, (current) => {
    const options = syncOptionsOf(current)
    if (options.includes(SERVER_SIDE)) return undefined
    const others = options.filter((option) => !option.startsWith('ServerSideApply='))
    return { spec: { syncPolicy: { syncOptions: [...others, SERVER_SIDE] } } }
  })
}

/**
 * Argo CD never tries a failed revision again by itself, and a running retry keeps the options that it began with. So
 * the retry is ended, and the record of the failure removed. A sync that began after `startedAt` is left to run.
 */
export async function retrySync(
  cluster: Cluster,
  name: ObjectName,
  { startedAt, dryRun, signal }: { startedAt: string | undefined; dryRun: boolean; signal: AbortSignal },
): Promise<void> {
  for (let round = 1; round <= TERMINATIONS; round++) {
    const seen = { isRunning: false }
    await edit(cluster, name, (current) => {
      const state = current.status?.operationState
      const isAnother = state?.startedAt !== startedAt && failuresOf(current).length === 0
      const isOver = !state || state.phase === 'Succeeded' || isAnother || !isAutomated(current)
      seen.isRunning = !isOver && isRunning(current)
      if (isOver) return undefined
      if (!seen.isRunning) return { ...REFRESH_PATCH, status: { operationState: null } }
      return state.phase === 'Running' ? { status: { operationState: { phase: 'Terminating' } } } : undefined
    })
    if (!seen.isRunning || dryRun) return
    // An attempt that fails at that moment sets the phase back to Running.
    const hasMoved = (now: ApplicationObject | undefined): boolean =>
      !now || !isRunning(now) || phaseOf(now) === 'Running'
    await cluster.waitFor(APPLICATIONS, name, hasMoved, { timeoutMs: TERMINATION_MS, signal })
  }
  throw new Refusal('Its running sync does not end. Terminate it in Argo CD, and run again.', 'timeout')
}

export type SyncVerdict = 'synced' | 'pending' | 'too-long' | 'failed' | 'manual' | 'deleted'

function verdictOn(application: ApplicationObject | undefined): SyncVerdict {
  if (!application) return 'deleted'
  if (failuresOf(application).length > 0) return 'too-long'
  if (isRunning(application) || application.metadata.annotations?.[REFRESH] !== undefined) return 'pending'
  if (application.status?.sync?.status === 'Synced') return 'synced'
  if (['Failed', 'Error'].includes(phaseOf(application) ?? '')) return 'failed'
  return isAutomated(application) ? 'pending' : 'manual'
}

/** Still `pending` at the deadline. */
export async function waitForSync(
  cluster: Cluster,
  name: ObjectName,
  { deadline, signal }: { deadline: number; signal: AbortSignal },
): Promise<SyncVerdict> {
  const isSettled = (now: ApplicationObject | undefined): boolean => verdictOn(now) !== 'pending'
  for (let pause = FIRST_REFRESH_MS; ; pause *= 2) {
    const timeoutMs = Math.max(Math.min(pause, deadline - Date.now()), 1)
    try {
      return verdictOn(await cluster.waitFor(APPLICATIONS, name, isSettled, { timeoutMs, signal }))
    } catch (error) {
      if (!(error instanceof Refusal && error.code === 'timeout')) throw error
    }
    if (timeoutMs < pause) return 'pending'
    // Argo CD can lose a refresh that comes during another, and may not see for minutes that a CRD has been applied.
    await edit(cluster, name, (current) => (!isRunning(current) && !isSettled(current) ? REFRESH_PATCH : undefined))
  }
}

function phaseOf(application: ApplicationObject): string | undefined {
  return application.status?.operationState?.phase
}
