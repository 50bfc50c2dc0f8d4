import pMap, { pMapSkip } from 'p-map'
import { type Cluster, describeObject } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { count } from '../errors-and-logs/wording.js'
import { byHeadroom, type ObjectReport } from './object-report.js'
import { isCandidate, Strip, type StripOptions } from './strip.js'
import { type Found, type Scope, Survey } from './survey.js'

export const DEFAULT_CONCURRENCY = 4
const LOSSES_BEFORE_STOPPING = 4
const NAMES_IN_A_WARNING = 5

export interface SweepOptions extends StripOptions {
  scope: Scope
  concurrency: number
  logger: Logger
  signal: AbortSignal
  /** Told of each object that was dealt with, as it was found. */
  onResult?: ((found: Found, report: ObjectReport) => void) | undefined
}

export interface SweepReport {
  scanned: number
  objects: ObjectReport[]
  /** What could not be seen. */
  problems: string[]
}

/** Strips every oversized annotation in scope. One object's failure is reported, and the rest goes on. */
export async function sweep(cluster: Cluster, options: SweepOptions): Promise<SweepReport> {
  const { scope, concurrency, logger, signal } = options
  const stop = new AbortController()
  const halt = (): void => stop.abort()
  if (signal.aborted) halt()
  signal.addEventListener('abort', halt)

  const survey = new Survey(cluster, scope, logger, stop.signal)
  let lossesInARow = 0
  let done = 0
  const stripOne = async (found: Found): Promise<ObjectReport | typeof pMapSkip> => {
    const strip = new Strip(cluster, found.type, found.object, options)
    const report = await strip.run()
    lossesInARow = strip.lostContact ? lossesInARow + 1 : 0
    if (lossesInARow === LOSSES_BEFORE_STOPPING) halt()
    if (!report) return pMapSkip
    options.onResult?.(found, report)
    logger.progress?.(`Looked at ${survey.seen} objects, dealt with ${++done}`)
    return report
  }
  try {
    const objects = await pMap(
      survey.objects((object) => isCandidate(object, options)),
      stripOne,
      { concurrency },
    )
    warnOfReturns(objects, logger)
    return { scanned: survey.seen, objects: objects.sort(byHeadroom), problems: survey.problems }
  } finally {
    signal.removeEventListener('abort', halt)
  }
}

function warnOfReturns(objects: ObjectReport[], logger: Logger): void {
  const returning = objects.filter(
    ({ diagnosis, outcome, handedOver }) =>
      diagnosis === 'client-side' && !handedOver && (outcome === 'stripped' || outcome === 'would-strip'),
  )
  if (returning.length === 0) return
  const names = returning
    .slice(0, NAMES_IN_A_WARNING)
    .map((object) => `${describeObject(object.kind, object)} (${object.writer ?? ''})`)
  logger.warn(
    `The annotation will come back on ${count(returning.length, 'object')} still applied client-side: ${names.join(', ')}` +
      `${returning.length > names.length ? ' and more' : ''}. Switch to server-side apply: "kubectl apply --server-side", ` +
      'ServerSideApply=true in Argo CD, or server_side_apply = true in Terraform.',
  )
}
