import type { ObjectResult } from './functions.js'

export type StepStatus = 'applied' | 'previewed' | 'deferred' | 'incomplete' | 'blocked' | 'failed'

/** A step's name for a version's declarative edits. */
export const EDITS = 'edits'

export interface StepReport {
  version: number
  /** The function's name, or `edits` for the version's declarative operations. */
  name: string
  kind: 'edits' | 'values' | 'discovery' | 'cluster'
  status: StepStatus
  /** Why it is not applied, and what to do next. */
  reason?: string
  /** How many objects had each outcome. */
  counts?: Record<string, number>
  problems?: string[]
}

export interface FileReport {
  path: string
  change: 'created' | 'modified' | 'deleted'
}

export interface MigrationReport {
  /** The repo's specVersion before the run. Null where there was no repo. */
  from: number | null
  /** The specVersion that the repo reached or, in a dry run, would reach. With no repo, the version aimed at. */
  to: number
  dryRun: boolean
  files: FileReport[]
  steps: StepReport[]
  objects: ObjectResult[]
  /** In a dry run, the unified diff with secrets masked. */
  diff?: string
  /** The file that holds what the run stripped. */
  backup?: string
}

/** How a step is named in the ledger and in the repo's note of deferred steps. */
export function stepId({ version, name }: { version: number; name: string }): string {
  return `${version}/${name}`
}

/** A sentence for each step that ran and fell short. */
export function shortfallsOf({ steps }: MigrationReport): string[] {
  return steps
    .filter(({ status }) => status === 'failed' || status === 'incomplete')
    .map(
      (step) => `Step ${stepId(step)} ${step.status === 'failed' ? 'failed' : 'is incomplete'}: ${step.reason ?? ''}`,
    )
}

/** Whether the platform may be deployed. An incomplete cluster step holds nothing up. */
export function isFitToDeploy({ steps }: MigrationReport): boolean {
  return steps.every(({ status }) => status === 'applied' || status === 'incomplete')
}
