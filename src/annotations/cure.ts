import type { ApiClient } from '../cluster/client.js'
import type { Cluster } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import type { Backup } from './backup.js'
import { diagnoseLastApplied } from './diagnose.js'
import { DEFAULT_THRESHOLD } from './measure.js'
import { scopeFor } from './scope.js'
import type { SweepSettings } from './settings.js'
import { sweep, type SweepReport } from './sweep.js'

export interface CureOptions {
  dryRun: boolean
  concurrency: number
  logger: Logger
  signal: AbortSignal
  backup?: Backup | undefined
}

export interface CureReport extends SweepReport {
  /** Work that is left, which another sweep would not do. */
  warnings: string[]
}

/** Frees the objects in scope, and sees to the Argo CD Applications that were stuck on them. */
export async function sweepAndCure(
  cluster: Cluster,
  settings: SweepSettings,
  options: CureOptions,
): Promise<CureReport> {
  const { threshold = DEFAULT_THRESHOLD, handOverTo, leaveAlone = [] } = settings
  const { scope, unseen } = await scopeFor(cluster as ApiClient, settings)
  const report = await sweep(cluster, {
    ...options,
    scope,
    threshold,
    handOverTo,
    reasonToKeep: ({ metadata }) => {
      const { diagnosis, writer } = diagnoseLastApplied(metadata)
      return diagnosis !== 'leftover' &&
        leaveAlone.some(
          ({ namespace, name }) => name === metadata.name && (namespace ?? undefined) === metadata.namespace,
        )
        ? `Its annotation keeps coming back, written by ${writer}, and is left in place. "specshift scan" gives the remedy.`
        : undefined
    },
  })
  return { ...report, problems: [...unseen, ...report.problems], warnings: [] }
}
