import pMap from 'p-map'
import { hasReason } from '../../cluster/api-error.js'
import { type Cluster, describeObject } from '../../cluster/types.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import { runWith } from '../commands.js'
import { findingFor } from '../finding.js'
import type { ObjectReport } from '../object-report.js'
import { remedyFor } from '../remedies.js'
import type { SweepSettings } from '../settings.js'
import type { Found } from '../survey.js'
import { SERVER_SIDE } from './application.js'
import type { Application, ApplicationReport, Applications } from './applications.js'
import { causeOf, syncModeOf } from './cause.js'
import { enableServerSideApply, retrySync, waitForSync } from './edits.js'

const DEFAULT_WAIT_MS = 300_000
const REASONS_SHOWN = 10
const WHY_NOT_SYNCED = {
  'too-long':
    'Its sync failed with "Too long" again, so a manifest in its source is at fault: its own annotations, or its sync options. A scan names the object.',
  failed: 'Its sync failed for another reason than "Too long". See its status in Argo CD.',
  manual: 'It is synced by hand, and is not Synced yet. Start its sync.',
  pending: 'It was not Synced in time. See its status in Argo CD, or pass a longer --wait-timeout.',
  deleted: 'It was deleted meanwhile.',
}

export interface ApplicationChange extends ApplicationReport {
  /** Of its option for server-side apply. It is `blocked` where something else would defeat the change. */
  outcome: 'enabled' | 'would-enable' | 'unchanged' | 'blocked' | 'failed'
  /** Where its sync had failed, or was waited for. */
  sync?: 'retried' | 'would-retry' | 'manual' | 'synced' | 'stuck'
  /** What is left to do. */
  error?: string
}

export interface ApplicationCureOptions {
  dryRun: boolean
  concurrency: number
  connection?: string[] | undefined
  signal: AbortSignal
}

/** What one sweep has learnt of an Application, and done to it. */
interface Case {
  outcome: ApplicationChange['outcome']
  sync?: ApplicationChange['sync']
  switched?: Promise<boolean>
  /** The failed sync that is worth trying again. */
  retry?: { startedAt: string | undefined; isSure: boolean }
  left: Set<string>
  /** Something is left because of a fault that another run may not meet. */
  isPassing?: boolean
}

/** Switches Applications to server-side apply as a sweep meets their objects, and at its end has them sync again. */
export class ApplicationCure {
  readonly warnings: string[] = []
  readonly problems: string[] = []
  private readonly cases = new Map<Application, Case>()

  constructor(
    private readonly cluster: Cluster,
    private readonly applications: Applications,
    private readonly settings: SweepSettings,
    private readonly options: ApplicationCureOptions,
  ) {}

  /** Resolves to whether Argo CD will apply the object server-side, and so may be given its fields. */
  async switchOver(found: Found): Promise<boolean> {
    const cases = found.owners.map((owner) => this.caseOf(owner))
    const [mode, cause] = [syncModeOf(found), causeOf(found)]
    if (mode === 'pinned') {
      for (const each of cases) each.left.add(await this.whatIsLeft(found))
      return false
    }
    if (mode !== 'client-side') return mode === 'server-side' || cause === 'migration'
    if (cause === 'other-limit') return false
    const switched = found.owners.map((owner) => (this.caseOf(owner).switched ??= this.enable(owner)))
    return (await Promise.all(switched)).every(Boolean)
  }

  /** Takes note of what the sweep made of an object. */
  async account(
    found: Found,
    result: ObjectReport | undefined,
    { isSwitched, isKept }: { isSwitched: boolean; isKept: boolean },
  ): Promise<void> {
    const { failure, owners, object } = found
    // The Application of a named object may be in the midst of a sync, with no failure to show.
    if (this.settings.wait && (result ?? found.isNamed)) for (const owner of owners) this.caseOf(owner)
    if (!failure) return

    const own = this.caseOf(failure.application)
    const isFreed = (result?.freedBytes ?? 0) > 0 || result?.handedOver !== undefined
    const isHeldUp = result?.outcome === 'failed' || isKept
    const cause = causeOf(found)
    const isCurable = {
      leftover: !isHeldUp,
      // Freeing an object never cures a client-side apply, but the new manifest may have asked for another kind.
      'client-side': isSwitched ? !isHeldUp : isFreed && !failure.wasClientSide,
      pinned: isFreed && !failure.wasClientSide,
      migration: result?.handedOver !== undefined,
      // A sweep that could not read the Application leaves no mark of its hand-over. Waiting will tell.
      manifest: object !== undefined && this.settings.wait === true,
      'other-limit': false,
    }[cause ?? 'other-limit']
    if (isCurable) {
      const isSure = isFreed || isSwitched || own.retry?.isSure === true
      own.retry = { startedAt: failure.startedAt, isSure }
      return
    }
    own.sync = 'stuck'
    // Where the option could not be turned on, that is already noted.
    if (cause !== 'client-side' || !['blocked', 'failed'].includes(own.outcome))
      own.left.add(isHeldUp ? `${this.nameOf(found)} could not be freed.` : await this.whatIsLeft(found))
  }

  async finish(): Promise<ApplicationChange[]> {
    const { concurrency, dryRun } = this.options
    await pMap(this.cases, ([application, own]) => this.retry(application, own), { concurrency })
    const deadline = Date.now() + (this.settings.waitTimeoutMs ?? DEFAULT_WAIT_MS)
    if (this.settings.wait && !dryRun)
      await pMap(this.cases, ([application, own]) => this.wait(application, own, deadline), { concurrency })

    const changes = await pMap(this.cases, async ([application, { outcome, sync, left, isPassing }]) => {
      const report = await this.applications.reportOn(application)
      const error = left.size > 0 ? [...left].slice(0, REASONS_SHOWN).join('\n') : undefined
      // Running a plain sweep again would not cure what this one could not.
      const isOwed = isPassing === true || this.settings.enableArgocdSsa === true || this.settings.wait === true
      const messages = isOwed ? this.problems : this.warnings
      const state = sync === 'stuck' ? ' is still stuck.' : ':'
      if (error !== undefined) messages.push(`${describeObject('Application', application)}${state} ${error}`)
      return {
        ...report,
        serverSideApply: report.serverSideApply || outcome === 'enabled',
        outcome: outcome === 'unchanged' && left.size > 0 && this.settings.enableArgocdSsa ? 'blocked' : outcome,
        ...(sync && { sync }),
        ...(error !== undefined && { error }),
      } satisfies ApplicationChange
    })
    return changes.sort((left, right) =>
      `${left.namespace}/${left.name}` < `${right.namespace}/${right.name}` ? -1 : 1,
    )
  }

  private caseOf(application: Application): Case {
    const own = this.cases.get(application) ?? { outcome: 'unchanged', left: new Set() }
    this.cases.set(application, own)
    return own
  }

  private async enable(application: Application): Promise<boolean> {
    if (application.syncOptions.includes(SERVER_SIDE)) return true
    const own = this.caseOf(application)
    const source = await this.applications.sourceOf(application)
    if (source?.undoesEdits) {
      own.outcome = 'blocked'
      own.left.add(`It is managed by ${source.name}, which would undo the change. ${source.edit} Then run this again.`)
      return false
    }
    own.outcome = 'failed'
    return this.attempt(application, 'Cannot enable server-side apply', async () => {
      const isAdded = await enableServerSideApply(this.cluster, application)
      own.outcome = !isAdded ? 'unchanged' : this.options.dryRun ? 'would-enable' : 'enabled'
      if (source && source.undoesEdits === undefined)
        this.warn(application, `It is managed by ${source.name}, which may undo the change. ${source.edit}`)
    })
  }

  private async retry(application: Application, own: Case): Promise<void> {
    const { dryRun, signal } = this.options
    if (!own.retry) return
    if (!application.isAutomated) {
      own.sync ??= 'manual'
      if (!this.settings.wait) this.warn(application, 'It is synced by hand. Start its sync again.')
      return
    }
    const { startedAt, isSure } = own.retry
    const isRetried = await this.attempt(application, 'Cannot have its failed sync tried again', () =>
      retrySync(this.cluster, application, { startedAt, dryRun, signal }),
    )
    own.sync ??= !isRetried ? 'stuck' : dryRun ? 'would-retry' : 'retried'
    if (isRetried && !isSure && !this.settings.wait)
      this.warn(application, 'There was nothing left to free, so its sync may fail again. --wait tells.')
  }

  private async wait(application: Application, own: Case, deadline: number): Promise<void> {
    if (own.left.size > 0) return
    own.sync = 'stuck'
    await this.attempt(application, 'It is not Synced', async () => {
      const verdict = await waitForSync(this.cluster, application, { deadline, signal: this.options.signal })
      if (verdict !== 'synced') own.left.add(WHY_NOT_SYNCED[verdict])
      if (verdict === 'synced' || verdict === 'manual') own.sync = verdict
    })
  }

  /** A refusal becomes work that is left. Resolves to whether there was none. */
  private async attempt(application: Application, failed: string, work: () => Promise<void>): Promise<boolean> {
    try {
      if (this.options.signal.aborted) throw new Refusal('Interrupted. Run again to finish.', 'interrupted')
      await work()
      return true
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      const isForbidden = hasReason(error, 'forbidden')
      const own = this.caseOf(application)
      own.left.add(
        `${failed}: ${error.message}${isForbidden ? ' Grant "get" and "patch" on applications.argoproj.io.' : ''}`,
      )
      own.isPassing ||= !isForbidden
      return false
    }
  }

  private async whatIsLeft(found: Found): Promise<string> {
    const application = found.failure?.application ?? found.owners[0]
    const source = application && (await this.applications.sourceOf(application))
    const { advice, flags } = remedyFor(found, findingFor(found), source)
    return `${this.nameOf(found)}: ${advice}${flags ? ` ${runWith(found, flags, this.options.connection)}` : ''}`
  }

  private nameOf({ type, metadata }: Found): string {
    return describeObject(type.kind, metadata)
  }

  private warn(application: Application, message: string): void {
    this.warnings.push(`${describeObject('Application', application)}: ${message}`)
  }
}
