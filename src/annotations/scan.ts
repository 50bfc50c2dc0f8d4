import pMap from 'p-map'
import type { Cluster, KubeObject } from '../cluster/types.js'
import { type ApplicationReport, Applications } from './argocd/applications.js'
import { commandLine, type Named, sweepCommand } from './commands.js'
import { diagnoseOtherKey, type Finding } from './diagnose.js'
import { findingFor, isLarge } from './finding.js'
import {
  ANNOTATION_LIMIT,
  annotationBytes,
  DEFAULT_THRESHOLD,
  largestKey,
  LAST_APPLIED,
  lastAppliedBytes,
} from './measure.js'
import { byHeadroom, type ObjectReport, reportOn } from './object-report.js'
import { outlineOf } from './outline.js'
import { isClaiming, isClientSideApply, isServerSideApply } from './ownership.js'
import { type Remedy, remedyFor } from './remedies.js'
import { type ScopedType, scopeFor } from './scope.js'
import type { ScopeSettings } from './settings.js'
import { type Found, Survey, type SurveyOptions } from './survey.js'
import { hasTemplates, type Template, templatesIn } from './templates.js'

const LOOKS_AT_ONCE = 4

export interface ScannedObject extends Omit<ObjectReport, keyof Finding>, Finding {
  largestKey: string
  /** The template whose annotations are counted, where it is fuller than the object. */
  template?: string
  application?: ApplicationReport | undefined
  /** The Application's last sync failed on this object with "Too long". */
  syncFailed?: true
  /** It has never been created. */
  missing?: true
  remedy: string
  /** The arguments that cure this object alone. Absent where no command can. */
  command?: string[]
}

/** An object's report, with the parts from which one command can be made for several. */
export interface Scanned {
  report: ScannedObject
  named: Named
  remedy: Remedy
}

export interface ScanResult {
  scanned: number
  /** The kinds that were listed. */
  kinds: string[]
  objects: Scanned[]
  /** Not near the limit, but a switch to server-side apply needs a hand-over. */
  handOvers: Scanned[]
  /** What could not be seen. */
  problems: string[]
  warnings: string[]
}

export interface ScanOptions extends SurveyOptions {
  /** The flags that chose the cluster, which each command repeats. */
  connection: string[]
}

export async function scan(cluster: Cluster, settings: ScopeSettings, options: ScanOptions): Promise<ScanResult> {
  const { threshold = DEFAULT_THRESHOLD } = settings
  const [scope, applications] = await Promise.all([
    scopeFor(cluster, settings),
    new Applications(cluster).read(options.signal),
  ])
  const survey = new Survey(cluster, scope, settings, options)
  const isFull = (type: ScopedType, object: KubeObject): boolean =>
    annotationBytes(object.metadata) > threshold || (fullestTemplate(type, object)?.annotationBytes ?? 0) > threshold
  const objects: Scanned[] = []
  const handOvers: Scanned[] = []

  const examine = async (found: Found): Promise<void> => {
    const { type, object, metadata } = found
    const isListed = found.isNamed || found.failure !== undefined || (object !== undefined && isFull(type, object))
    if (!isListed && mayBeOutline(metadata.annotations?.[LAST_APPLIED]) && !hasMixedOwners(metadata)) {
      // A small manifest can be its own outline.
      const whole = await cluster.get(type, metadata).catch(() => undefined)
      if (!whole || !isLarge(whole, threshold)) return
    }
    const scanned = await describe(found, applications, threshold, options.connection)
    if (isListed) objects.push(scanned)
    else if (scanned.remedy.flags?.length)
      handOvers.push({ ...scanned, report: { ...scanned.report, diagnosis: 'needs-hand-over' } })
  }
  const found = survey.found(applications, {
    isWanted: (type, object) => isFull(type, object) || mayNeedHandOver(object.metadata),
    needsContent: hasTemplates,
    followsAnyKind: true,
  })
  await pMap(found, examine, { concurrency: LOOKS_AT_ONCE })

  const { problems, warnings } = survey
  const { unread } = applications
  if (unread) {
    const messages = objects.length > 0 || !unread.isForbidden ? problems : warnings
    messages.push(`${unread.message} Without them, no owner is named and no failed sync is found.`)
  }
  const inOrder = (all: Scanned[]): Scanned[] => all.sort((left, right) => byHeadroom(left.report, right.report))
  const kinds = scope.types.map(({ plural }) => plural)
  return { scanned: survey.seen, kinds, objects: inOrder(objects), handOvers: inOrder(handOvers), problems, warnings }
}

function fullestTemplate(type: ScopedType, object: KubeObject | undefined): Template | undefined {
  return object && hasTemplates(type) ? templatesIn(object)[0] : undefined
}

/** It was stripped or outlined, or has an old owner beside a new one. */
function mayNeedHandOver(metadata: KubeObject['metadata']): boolean {
  const annotation = metadata.annotations?.[LAST_APPLIED]
  const wasSwept = annotation === undefined ? metadata.managedFields?.some(isClaiming) : mayBeOutline(annotation)
  return wasSwept === true || hasMixedOwners(metadata)
}

function mayBeOutline(annotation: string | undefined): boolean {
  return annotation !== undefined && /":(""|\[\])/.test(annotation) && outlineOf(annotation) === annotation
}

function hasMixedOwners({ managedFields = [] }: KubeObject['metadata']): boolean {
  return managedFields.length > 1 && managedFields.some(isServerSideApply) && managedFields.some(isClientSideApply)
}

async function describe(
  found: Found,
  applications: Applications,
  threshold: number,
  connection: string[],
): Promise<Scanned> {
  const { type, object, metadata, owners, failure } = found
  const owner = failure?.application ?? owners[0]
  const measured = reportOn(type.kind, metadata)
  const key = largestKey(metadata)
  const isOtherKey = key !== LAST_APPLIED && measured.annotationBytes > threshold && !failure
  const finding = isOtherKey ? diagnoseOtherKey(metadata) : findingFor(found)
  let remedy = remedyFor(found, finding, owner && (await applications.sourceOf(owner)))
  let report: Omit<ScannedObject, 'remedy'> = { ...measured, ...finding, largestKey: key }

  const template = fullestTemplate(type, object)
  if (
    template &&
    template.annotationBytes > Math.max(threshold, measured.annotationBytes - lastAppliedBytes(metadata)) &&
    lastAppliedBytes(metadata) <= threshold
  ) {
    const { annotationBytes, path } = template
    const headroomBytes = ANNOTATION_LIMIT - annotationBytes
    report = { ...report, diagnosis: 'too-large', template: path, annotationBytes, headroomBytes }
    remedy = {
      advice: `The annotations of ${path} have the limit to themselves, and neither a sweep nor server-side apply helps. Shorten them in the manifest.`,
    }
  } else if (!isOtherKey && !failure && lastAppliedBytes(metadata) === 0) {
    const needsHandOver = Boolean(remedy.flags?.length)
    report.diagnosis = needsHandOver ? 'needs-hand-over' : 'fine'
    if (!needsHandOver) remedy = { advice: 'It has no last-applied annotation, and needs no hand-over.' }
  }

  const named = { type, metadata: { namespace: metadata.namespace, name: metadata.name } }
  const command = remedy.flags && sweepCommand([named], [...remedy.flags, ...connection])
  return {
    named,
    remedy,
    report: {
      ...report,
      application: owner && (await applications.reportOn(owner)),
      ...(failure && { syncFailed: true }),
      ...(!object && { missing: true }),
      remedy: command ? `${remedy.advice} Run: ${commandLine(command)}` : remedy.advice,
      ...(command && { command }),
    },
  }
}
