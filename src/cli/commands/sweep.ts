import {
  type ApplicationChange,
  enableServerSideApply,
  findApplications,
  track,
  type Tracked,
} from '../../annotations/argocd.js'
import { DEFAULT_THRESHOLD } from '../../annotations/measure.js'
import type { ObjectReport } from '../../annotations/object-report.js'
import type { Found } from '../../annotations/survey.js'
import { DEFAULT_CONCURRENCY, sweep } from '../../annotations/sweep.js'
import { ClusterSession } from '../../runner/cluster-session.js'
import type { ClusterOptions } from '../../runner/options.js'
import { type Cluster, describeObject } from '../../cluster/types.js'
import { modeFor } from '../../engine/guard.js'
import type { Logger } from '../../errors-and-logs/logger.js'
import { count } from '../../errors-and-logs/wording.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { backupLine, objectParagraphs, tally } from '../report-text.js'
import { scopeFor } from '../../annotations/scope.js'
import type { SweepSettings } from '../../annotations/settings.js'
import { paragraph, table, verdict } from '../tables.js'
import { printResult } from '../terminal.js'

interface SweepFlags extends SweepSettings {
  dryRun?: unknown
}

export async function run(options: Invocation & ClusterOptions & SweepFlags): Promise<ExitCode> {
  const { threshold = DEFAULT_THRESHOLD, concurrency = DEFAULT_CONCURRENCY, handOverTo, logger, signal } = options
  const dryRun = options.dryRun !== undefined
  const session = new ClusterSession(options, modeFor({ dryRun: dryRun && 'server' }, process.env))
  const affected: Tracked[] = []
  const onResult = ({ type, object }: Found, { outcome }: ObjectReport): void => {
    if (outcome !== 'skipped' && outcome !== 'gone') affected.push(track(type, object.metadata))
  }

  const { backup, ...swept } = await session.during(async () => {
    const backup = session.openBackup((await session.clusterIds())[0])
    const client = await session.client()
    const { scope, unseen } = await scopeFor(client, options)
    const result = await sweep(client, {
      scope,
      threshold,
      concurrency,
      dryRun,
      handOverTo,
      backup,
      onResult,
      logger,
      signal,
    })
    const problems = [...unseen, ...result.problems]
    const wanted = options.enableArgocdSsa && !signal.aborted
    const applications = wanted ? await enableForOwners(client, affected, dryRun, problems, logger) : []
    return { ...result, problems, applications, backup }
  })

  const { scanned, objects, problems, applications } = swept
  for (const problem of problems) logger.warn(problem)
  printResult(options.output, { dryRun, ...swept, backup: backup.file }, () => [
    ...objectParagraphs(objects),
    ...(dryRun ? objects.map((object) => describeHandOver(object, handOverTo)) : []),
    table(
      ['APPLICATION', 'SERVER-SIDE APPLY'],
      applications.map(({ namespace, name, outcome }) => [`${namespace}/${name}`, verdict(outcome)]),
    ),
    backupLine(backup.file),
    paragraph(
      `Looked at ${count(scanned, 'object')}: ${tally(objects) || 'nothing to strip'}.${dryRun ? ' This was a dry run.' : ''}`,
    ),
  ])
  const hasFailures = problems.length > 0 || [...objects, ...applications].some(({ outcome }) => outcome === 'failed')
  return hasFailures ? EXIT.attention : EXIT.done
}

async function enableForOwners(
  cluster: Cluster,
  affected: Tracked[],
  dryRun: boolean,
  problems: string[],
  logger: Logger,
): Promise<ApplicationChange[]> {
  const owners = new Set([...(await findApplications(cluster, affected, problems)).values()].flat())
  if (owners.size === 0) logger.info('No Argo CD Application owns an affected object.')
  const changes: ApplicationChange[] = []
  for (const owner of owners) {
    const change = await enableServerSideApply(cluster, owner, dryRun)
    const subject = describeObject('Application', change)
    if (change.error !== undefined) logger.warn(`${subject}: cannot enable server-side apply: ${change.error}`)
    else if (change.managedBy && change.outcome !== 'unchanged') {
      logger.warn(
        `${subject} is managed by ${change.managedBy}, which will undo this. Add ServerSideApply=true at its source too.`,
      )
    }
    changes.push(change)
  }
  return changes
}

function describeHandOver({ handedOver, ...object }: ObjectReport, heir = ''): string | undefined {
  return (
    handedOver &&
    `${paragraph(`${describeObject(object.kind, object)} would hand over to ${heir}:`)}\n${paragraph(handedOver.join('\n'), 2)}`
  )
}
