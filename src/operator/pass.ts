import { DEFAULT_THRESHOLD } from '../annotations/measure.js'
import { leastHeadroom } from '../annotations/scan.js'
import { DEFAULT_SCOPE } from '../annotations/survey.js'
import { DEFAULT_CONCURRENCY, sweep } from '../annotations/sweep.js'
import { ClusterSession } from '../runner/cluster-session.js'
import { describeObject } from '../cluster/types.js'
import type { ObjectResult } from '../engine/functions.js'
import { modeFor } from '../engine/guard.js'
import { shortfallsOf } from '../engine/report.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { messageOf } from '../errors-and-logs/refusal.js'
import { count } from '../errors-and-logs/wording.js'
import { Announcer } from './announcer.js'
import type { Metrics, PassResult } from './metrics.js'
import { GitReconciler, type ReconcilerOptions } from './reconciler.js'
import { ReturningAnnotations } from './returning.js'

const OBJECTS_ANNOUNCED = 20

type PassOptions = ReconcilerOptions & { sweepIntervalMs?: number | undefined; logger: Logger; signal: AbortSignal }

/** One turn of the operator's loop, and the telling of it. */
export class Passes {
  readonly reconciler: GitReconciler
  private readonly announcer: Announcer
  private readonly returning = new ReturningAnnotations()
  private sweptAt = Date.now()
  private isHeadroomStale = true

  constructor(
    private readonly options: PassOptions,
    private readonly metrics: Metrics,
  ) {
    this.announcer = new Announcer(options, options.logger)
    this.reconciler = new GitReconciler(options, this.returning.reasonToKeep)
  }

  get nextSweepAt(): number {
    return this.sweptAt + (this.options.sweepIntervalMs || Infinity)
  }

  async run(): Promise<PassResult> {
    try {
      const result = await this.migrateAndSync()
      await this.healAndMeasure()
      return result
    } catch (error) {
      if (!this.options.signal.aborted) await this.announcer.warning('PassFailed', messageOf(error))
      return 'error'
    }
  }

  private async migrateAndSync(): Promise<PassResult> {
    const reconciliation = await this.reconciler.reconcile()
    const { revision, pushed, report, fitToDeploy } = reconciliation
    this.metrics.recordMigration(report)
    if (pushed) {
      const versions = `from specVersion ${report.from ?? ''} to ${report.to}`
      await this.announcer.normal('Migrated', `Migrated the values ${versions}, and pushed ${revision}.`)
    }
    if (report.steps.some(({ kind }) => kind === 'cluster')) await this.account(report.objects)
    const shortfalls = shortfallsOf(report)
    for (const shortfall of shortfalls) await this.announcer.warning('StepOwed', shortfall)
    if (await this.reconciler.sync(reconciliation))
      await this.announcer.normal('Synced', `helmfile synced ${revision}.`)
    return !fitToDeploy ? 'error' : shortfalls.length > 0 ? 'incomplete' : 'done'
  }

  private async healAndMeasure(): Promise<void> {
    const { concurrency = DEFAULT_CONCURRENCY, logger, signal } = this.options
    const survey = { scope: DEFAULT_SCOPE, logger, signal }
    const session = new ClusterSession(this.options, modeFor({}, {}))
    await session.during(async () => {
      if (Date.now() >= this.nextSweepAt && !signal.aborted) {
        const { cluster, backup } = await session.connect()
        const { reasonToKeep } = this.returning
        const options = { threshold: DEFAULT_THRESHOLD, dryRun: false, concurrency, backup, reasonToKeep }
        const { objects, problems } = await sweep(cluster, { ...survey, ...options })
        await this.account(objects)
        for (const problem of problems) await this.announcer.warning('SweepIncomplete', problem)
      }
      if (!this.isHeadroomStale || signal.aborted) return
      this.metrics.recordHeadroom(await leastHeadroom(await session.client(), survey))
      this.isHeadroomStale = false
    })
  }

  private async account(objects: ObjectResult[]): Promise<void> {
    this.sweptAt = Date.now()
    this.isHeadroomStale = true
    this.returning.note(objects)
    this.metrics.recordObjects(objects)
    const stripped = objects.filter(({ outcome }) => outcome === 'stripped').length
    if (stripped > 0) await this.announcer.normal('Swept', `Stripped the annotation of ${count(stripped, 'object')}.`)
    const troubled = objects.filter((object) => object.outcome === 'failed' || this.returning.hasYielded(object))
    for (const object of troubled.slice(0, OBJECTS_ANNOUNCED)) {
      const message = `${describeObject(object.kind, object)}: ${object.error ?? object.note ?? 'failed'}`
      await this.announcer.warning(object.outcome === 'failed' ? 'ObjectFailed' : 'AnnotationReturns', message)
    }
  }
}
