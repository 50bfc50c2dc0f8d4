import type { ClusterReader } from '../../cluster/types.js'
import type { Logger } from '../../errors-and-logs/logger.js'
import { messageOf, Refusal } from '../../errors-and-logs/refusal.js'
import type { Change, Operation } from '../../registry/compile.js'
import { Documents } from '../../values/documents/documents.js'
import type { SelectedDocument } from '../../values/documents/selected-document.js'
import type { Repo } from '../../values/repo.js'
import type { FunctionTable, ValuesContext } from '../functions.js'
import { type Plan, type PlannedStep, reportOf } from '../plan.js'
import { stepId, type StepReport } from '../report.js'
import { type TimeLimit, withinTimeLimit } from '../time-limit.js'
import { callForEach, editEach } from './each-document.js'
import { filesOf } from './files-view.js'
import { viewOf } from './values-view.js'

export interface ValuesStepsRequest extends TimeLimit {
  functions: FunctionTable
  logger: Logger
  /** Shown each operation, and the trees that it is about to be applied to. */
  beforeOperation?: ((operation: Operation, version: number, trees: Repo[]) => void) | undefined
}

/** Applies a plan's values steps in memory. Steps that ran are `previewed`: only the flush makes them `applied`. */
export class ValuesSteps {
  private readonly reports: StepReport[] = []
  /** Set once a function has thrown. */
  private held: PlannedStep['held']
  private readonly documents: Documents | undefined
  /** What the version in hand applies to. */
  private selected: SelectedDocument[] | undefined

  constructor(
    private readonly repo: Repo,
    private readonly cluster: ClusterReader,
    private readonly request: ValuesStepsRequest,
  ) {
    this.documents = repo.layout.documents && new Documents(repo, request.logger)
  }

  async run({ resumed, versions }: Plan, changes: Change[]): Promise<StepReport[]> {
    for (const step of resumed) await this.call(step)
    for (const [index, { version, isBlocked, steps }] of versions.entries()) {
      const { before = [], after = [] } = (!isBlocked && changes[index]) || {}
      this.selected = undefined
      this.edit(version, before)
      for (const step of steps) await this.call(step)
      this.edit(version, after)
    }
    if (!this.held) this.documents?.save()
    return this.reports
  }

  private edit(version: number, operations: Operation[]): void {
    if (this.held) return
    const logger = this.loggerFor(version)
    for (const operation of operations) {
      if (operation.onFiles) {
        this.documents?.save()
        this.selected = undefined
      }
      const documents = operation.onFiles ? undefined : this.select()
      try {
        this.request.beforeOperation?.(operation, version, documents?.map(({ repo }) => repo) ?? [this.repo])
        if (documents) editEach(documents, operation, this.repo.layout, logger)
        else operation.edit(this.repo, logger)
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
    const { repo, cluster } = this
    const given = this.request.functions.get(step.name)
    const logger = this.loggerFor(step.version)
    const run = async (context: ValuesContext): Promise<void> => {
      if (given?.kind === 'values') await given.run(context)
      if (given?.kind === 'discovery') await given.run({ ...context, cluster })
    }
    const documents = this.select()
    try {
      await withinTimeLimit(this.request, () =>
        documents ? callForEach(documents, logger, run) : run({ values: viewOf(repo), files: filesOf(repo), logger }),
      )
      repo.settle()
    } catch (error) {
      Object.assign(report, { status: 'failed', reason: repo.secrets.redact(messageOf(error)) })
      this.held = { status: 'blocked', reason: `Step ${stepId(step)} failed.` }
    }
  }

  /** Nothing where the layout is one tree. */
  private select(): SelectedDocument[] | undefined {
    return (this.selected ??= this.documents?.select())
  }

  private loggerFor(version: number): Logger {
    const { logger } = this.request
    const clean = (message: unknown): string => `Version ${version}: ${this.repo.secrets.redact(String(message))}`
    return { info: (message) => logger.info(clean(message)), warn: (message) => logger.warn(clean(message)) }
  }
}
