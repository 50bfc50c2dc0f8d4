import type { ClusterReader } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { type Application, findApplications, track, type Tracked } from './argocd.js'
import { diagnose, type Finding, hasKubectlEntry } from './diagnose.js'
import { ANNOTATION_LIMIT, annotationBytes, largestKey } from './measure.js'
import { byHeadroom, type ObjectReport, reportOn } from './object-report.js'
import { remedyFor } from './remedies.js'
import { type Scope, Survey } from './survey.js'

export type ScannedObject = ObjectReport &
  Finding & { largestKey: string; remedy: string; application?: Application | undefined }

export interface ScanReport {
  scanned: number
  objects: ScannedObject[]
  /** What could not be seen. */
  problems: string[]
}

export interface ScanOptions {
  scope: Scope
  threshold: number
  logger: Logger
  signal: AbortSignal
}

export async function scan(
  cluster: ClusterReader,
  { scope, threshold, logger, signal }: ScanOptions,
): Promise<ScanReport> {
  const survey = new Survey(cluster, scope, logger, signal)
  const found: { report: Omit<ScannedObject, 'remedy'>; tracked: Tracked; hasOldEntry: boolean }[] = []
  for await (const { type, object } of survey.objects(({ metadata }) => annotationBytes(metadata) > threshold)) {
    const { metadata } = object
    const report = { ...reportOn(type.kind, metadata), ...diagnose(metadata), largestKey: largestKey(metadata) }
    found.push({ report, tracked: track(type, metadata), hasOldEntry: hasKubectlEntry(metadata) })
  }

  const owners = await findApplications(
    cluster,
    signal.aborted ? [] : found.map(({ tracked }) => tracked),
    survey.problems,
  )
  const objects = found.map(({ report, tracked, hasOldEntry }): ScannedObject => {
    const application = owners.get(tracked.key)?.[0]
    // Argo CD is set to apply server-side, but the old entry may be why it never got that far.
    const isStuck = report.diagnosis === 'client-side' && hasOldEntry && application?.serverSideApply
    const diagnosed = isStuck ? { ...report, diagnosis: 'argocd-migration' as const } : report
    const finding =
      application && report.diagnosis === 'client-side' ? { ...diagnosed, writer: 'argocd-controller' } : diagnosed
    return { ...diagnosed, application, remedy: remedyFor(finding, report.largestKey) }
  })
  return { scanned: survey.seen, objects: objects.sort(byHeadroom), problems: survey.problems }
}

/** The headroom of the fullest object, or nothing where some could not be seen. */
export async function leastHeadroom(
  cluster: ClusterReader,
  { scope, logger, signal }: Omit<ScanOptions, 'threshold'>,
): Promise<number | undefined> {
  const survey = new Survey(cluster, scope, logger, signal)
  let most = 0
  for await (const { object } of survey.objects(() => true)) most = Math.max(most, annotationBytes(object.metadata))
  return survey.problems.length > 0 ? undefined : ANNOTATION_LIMIT - most
}
