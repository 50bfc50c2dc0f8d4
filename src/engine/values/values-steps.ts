import type { ClusterReader } from '../../cluster/types.js'
import type { Logger } from '../../errors-and-logs/logger.js'
import { messageOf, Refusal } from '../../errors-and-logs/refusal.js'
import type { Change, Operation } from '../../registry/compile.js'
import type { Repo } from '../../values/repo.js'
import type { DiscoveryFunction, FunctionTable, ValuesFunction } from '../functions.js'
import type { Step, ValuesPlan } from '../plan.js'
import { EDITS, stepId, type StepReport } from '../report.js'
import { viewOf } from './values-view.js'

export interface ValuesOutcome {
  /** The last version that was applied whole. */
  reached: number
  /** Discovery steps that are still owed. */
  deferred: string[]
  steps: StepReport[]
  /** A function threw, and the repo in memory must not be written. */
  failed: boolean
}

type FunctionStep = Step<ValuesFunction | DiscoveryFunction>

/** Applies the pending versions in memory. Steps that ran are `previewed`: only the flush makes them `applied`. */
export class ValuesSteps {
  private readonly outcome: ValuesOutcome
  /** Why no further step runs. */
  private stopped: string | undefined

  constructor(
    private readonly repo: Repo,
    private readonly plan: ValuesPlan,
    private readonly functions: FunctionTable,
    private readonly cluster: ClusterReader | undefined,
    private readonly logger: Logger,
  ) {
    this.outcome = { reached: plan.from, deferred: [], steps: [], failed: false }
  }

  async run(): Promise<ValuesOutcome> {
    for (const step of this.plan.deferred) await this.call(step)
    for (const change of this.plan.changes) await this.apply(change)
    return this.outcome
  }

  private async apply(change: Change): Promise<void> {
    const { version, before, after } = change
    const calls = change.functions.flatMap((name): FunctionStep[] => {
      const found = this.functions.get(name)
      return found && found.kind !== 'cluster' ? [{ version, name, function: found }] : []
    })
    this.stopped ??= this.reasonToBlock(change, calls)

    if (before.length + after.length > 0 || change.functions.length === 0) {
      this.outcome.steps.push({ version, name: EDITS, kind: 'edits', ...this.status() })
    }
    this.edit(version, before)
    for (const step of calls) await this.call(step)
    this.edit(version, after)
    if (this.stopped === undefined) this.outcome.reached = version
  }

  /** A deferred step must later find the values in the shape that it was written for. */
  private reasonToBlock({ before, after }: Change, calls: FunctionStep[]): string | undefined {
    if (this.cluster) return undefined
    let waiting = before.length > 0 ? this.outcome.deferred[0] : undefined
    let deferred = this.outcome.deferred[0]
    for (const step of calls) {
      if (step.function.kind === 'discovery') deferred ??= stepId(step)
      else waiting ??= deferred
    }
    if (after.length > 0) waiting ??= deferred
    return (
      waiting &&
      `Step ${waiting} must read the cluster before the values change further. Run with cluster access (--dry-run=server only previews), or pass --assume-empty-cluster for a new cluster.`
    )
  }

  private edit(version: number, operations: Operation[]): void {
    if (this.stopped !== undefined) return
    const logger = this.loggerFor(version)
    for (const { edit } of operations) {
      try {
        edit(this.repo, logger)
        this.repo.settle()
      } catch (error) {
        throw error instanceof Refusal ? new Refusal(`Version ${version}: ${error.message}`, error) : error
      }
    }
  }

  private async call(step: FunctionStep): Promise<void> {
    const { version, name } = step
    const report: StepReport = { version, name, kind: step.function.kind, ...this.status() }
    this.outcome.steps.push(report)
    if (this.stopped !== undefined) return
    const context = { values: viewOf(this.repo), logger: this.loggerFor(version) }
    try {
      if (step.function.kind === 'values') await step.function.run(context)
      else if (this.cluster) await step.function.run({ ...context, cluster: this.cluster })
      else {
        this.outcome.deferred.push(stepId(step))
        Object.assign(report, {
          status: 'deferred',
          reason: 'It needs the cluster. The next connected run does it first.',
        })
      }
      this.repo.settle()
    } catch (error) {
      Object.assign(report, { status: 'failed', reason: this.repo.secrets.redact(messageOf(error)) })
      this.outcome.failed = true
      this.stopped = `Step ${stepId(step)} failed.`
    }
  }

  private status(): Pick<StepReport, 'status' | 'reason'> {
    return this.stopped === undefined ? { status: 'previewed' } : { status: 'blocked', reason: this.stopped }
  }

  private loggerFor(version: number): Logger {
    const clean = (message: unknown): string => `Version ${version}: ${this.repo.secrets.redact(String(message))}`
    return { info: (message) => this.logger.info(clean(message)), warn: (message) => this.logger.warn(clean(message)) }
  }
}
