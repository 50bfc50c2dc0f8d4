import type { ClusterReader } from '../../cluster/types.js'
import type { Logger } from '../../errors-and-logs/logger.js'
import { messageOf, Refusal } from '../../errors-and-logs/refusal.js'
import type { Change, Operation } from '../../registry/compile.js'
import type { Repo } from '../../values/repo.js'
import type { FunctionTable } from '../functions.js'
import { type Plan, type PlannedStep, reportOf } from '../plan.js'
import { stepId, type StepReport } from '../report.js'
import { type TimeLimit, withinTimeLimit } from '../time-limit.js'
import { viewOf } from './values-view.js'

export interface ValuesStepsRequest extends TimeLimit {
  functions: FunctionTable
  logger: Logger
  /** Shown each operation just before it is applied. */
  beforeOperation?: ((operation: Operation, version: number, repo: Repo) => void) | undefined
}

/** Applies a plan's values steps in memory. Steps that ran are `previewed`: only the flush makes them `applied`. */
export class ValuesSteps {
  private readonly reports: StepReport[] = []
  /** Set once a function has thrown. */
  private held: PlannedStep['held']

  constructor(
    private readonly repo: Repo,
    private readonly cluster: ClusterReader,
    private readonly request: ValuesStepsRequest,
  ) {}

  async run({ resumed, versions }: Plan, changes: Change[]): Promise<StepReport[]> {
    for (const step of resumed) await this.call(step)
    for (const [index, { version, isBlocked, steps }] of versions.entries()) {
      const { before = [], after = [] } = (!isBlocked && changes[index]) || {}
      this.edit(version, before)
      for (const step of steps) await this.call(step)
      this.edit(version, after)
    }
    return this.reports
  }

  private edit(version: number, operations: Operation[]): void {
    if (this.held) return
    const logger = this.loggerFor(version)
    for (const operation of operations) {
      try {
        this.request.beforeOperation?.(operation, version, this.repo)
        operation.edit(this.repo, logger)
        this.repo.settle()
      } catch (error) {
        throw error instanceof Refusal ? new Refusal(`Version ${version}: ${error.message}`, error) : error
      }
    }
  }

  private async call(step: PlannedStep): Promise<void> {
    const held = this.held ?? step.held
    const report = reportOf({ ...step, held })
    this.reports.push(report)
    if (held || step.kind === 'edits') return
    const given = this.request.functions.get(step.name)
    const context = { values: viewOf(this.repo), logger: this.loggerFor(step.version) }
    try {
      await withinTimeLimit(this.request, async () => {
        if (given?.kind === 'values') await given.run(context)
        if (given?.kind === 'discovery') await given.run({ ...context, cluster: this.cluster })
      })
      this.repo.settle()
    } catch (error) {
      Object.assign(report, { status: 'failed', reason: this.repo.secrets.redact(messageOf(error)) })
      this.held = { status: 'blocked', reason: `Step ${stepId(step)} failed.` }
    }
  }

  private loggerFor(version: number): Logger {
    const { logger } = this.request
    const clean = (message: unknown): string => `Version ${version}: ${this.repo.secrets.redact(String(message))}`
    return { info: (message) => logger.info(clean(message)), warn: (message) => logger.warn(clean(message)) }
  }
}
