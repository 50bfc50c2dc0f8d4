import pMap from 'p-map'
import { hasReason } from '../cluster/api-error.js'
import { FIELD_MANAGER, unchangedSince } from '../cluster/client.js'
import type { Cluster, JsonPatchOperation, KubeObject, ManagedFieldsEntry } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import type { BackupRecord } from './backup.js'
import { type Field, fieldsIn, toFieldSet, without } from './field-set.js'
import { LAST_APPLIED } from './measure.js'
import { byHeadroom, type ObjectReport, reportOn, withoutContent } from './object-report.js'
import { ANNOTATIONS, CLAIM, handOver, holds, isClientSideApply, isServerSideApply, PARKED_CLAIM } from './ownership.js'
import { MAX_CONFLICTS, METADATA, replaceManagedFields } from './strip.js'

export interface RestoreOptions {
  concurrency: number
  logger: Logger
  signal: AbortSignal
}

export async function restore(
  cluster: Cluster,
  records: AsyncIterable<BackupRecord>,
  options: RestoreOptions,
): Promise<ObjectReport[]> {
  let done = 0
  const restoreOne = async (record: BackupRecord): Promise<ObjectReport> => {
    const saved = { ...record, annotations: { [LAST_APPLIED]: record.annotation ?? '' } }
    options.logger.progress?.(`Restoring object ${++done}`)
    for (let conflicts = 1; ; conflicts++) {
      try {
        if (options.signal.aborted) throw new Refusal('Interrupted. Run again to finish.', 'interrupted')
        return await putBack(cluster, record)
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        if (hasReason(error, 'conflict', 'not-found') && conflicts < MAX_CONFLICTS) continue
        return { ...reportOn(record.kind, saved), outcome: 'failed', error: withoutContent(error.message, saved) }
      }
    }
  }
  return (await pMap(records, restoreOne, { concurrency: options.concurrency })).sort(byHeadroom)
}

async function putBack(cluster: Cluster, record: BackupRecord): Promise<ObjectReport> {
  const found = await cluster.get(record, record, METADATA)
  if (!found) return { ...reportOn(record.kind, record), outcome: 'gone' }
  const note = reasonToSkip(record, found)
  if (note !== undefined) return { ...reportOn(record.kind, found.metadata), outcome: 'skipped', note }

  let object = found
  const patch = async (operation: JsonPatchOperation): Promise<void> => {
    object = await cluster.patch(record, record, [unchangedSince(object), operation], METADATA)
  }
  if (record.annotation !== undefined && found.metadata.annotations?.[LAST_APPLIED] === undefined) {
    await patch({
      op: 'add',
      path: '/metadata/annotations',
      value: { ...found.metadata.annotations, [LAST_APPLIED]: record.annotation },
    })
  }
  // The server has just made this tool the annotation's owner, which only a patch of its own can undo.
  await patch(replaceManagedFields(ownershipToRestore(record, found.metadata.managedFields ?? [])))
  return { ...reportOn(record.kind, object.metadata), outcome: 'restored' }
}

function reasonToSkip(record: BackupRecord, { metadata }: KubeObject): string | undefined {
  if (metadata.uid !== record.uid) return 'It was deleted and recreated since the backup.'
  const entries = metadata.managedFields ?? []
  const annotation = metadata.annotations?.[LAST_APPLIED]
  const isHalfRestored = entries.some((entry) => entry.manager === FIELD_MANAGER && holds(entry, CLAIM))
  if (annotation !== undefined && annotation !== record.annotation)
    return 'It was applied again since the backup, and has a newer annotation.'
  if (annotation !== undefined && !isHalfRestored) return 'It already has this annotation.'

  const expected = new Map(leftBySweep(record).map((entry) => [identityOf(entry), entry]))
  const saved = new Set(record.managedFields?.map(identityOf))
  const newer = entries.filter(isApplier).find((entry) => {
    const left = expected.get(identityOf(entry))
    return !left || without(contentOf([entry]), contentOf([left])).length > 0
  })
  if (!newer) return undefined
  const isAsSaved =
    record.annotation === undefined && entries.filter(isApplier).every((entry) => saved.has(identityOf(entry)))
  return isAsSaved
    ? 'Its ownership is already as in the backup.'
    : `It was applied again since the backup, by ${newer.manager ?? 'another manager'}.`
}

/** The backup's entries, less the fields that other writers have taken since. Their own entries stay as they are now. */
function ownershipToRestore(record: BackupRecord, current: ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const isRestored = (entry: ManagedFieldsEntry): boolean =>
    isApplier(entry) || holds(entry, CLAIM) || holds(entry, PARKED_CLAIM)
  const writerOf = ({ manager, operation, apiVersion, subresource }: ManagedFieldsEntry): string =>
    [manager, operation, apiVersion, subresource].join()
  const saved = (record.managedFields ?? []).filter(isRestored)
  const writers = new Set(saved.map(writerOf))
  const lost = without(
    contentOf(leftBySweep(record).filter(isRestored)),
    contentOf(current.filter((entry) => isRestored(entry) || writers.has(writerOf(entry)))),
  )
  const others = current.filter((entry) => !isRestored(entry) && !writers.has(writerOf(entry)))
  const reduced = saved.map((entry) =>
    lost.length > 0 ? { ...entry, fieldsV1: toFieldSet(without(fieldsIn(entry.fieldsV1), lost)) } : entry,
  )
  return [...reduced, ...others]
}

function leftBySweep({ managedFields = [], handedOverTo }: BackupRecord): ManagedFieldsEntry[] {
  return (
    (handedOverTo === undefined ? undefined : handOver(managedFields, handedOverTo)?.managedFields) ?? managedFields
  )
}

function isApplier(entry: ManagedFieldsEntry): boolean {
  return isServerSideApply(entry) || isClientSideApply(entry)
}

function identityOf({ manager, operation, apiVersion, time }: ManagedFieldsEntry): string {
  return [manager, operation, apiVersion, time].join()
}

/** The fields that a sweep itself does not touch. */
function contentOf(entries: ManagedFieldsEntry[]): Field[] {
  return without(
    entries.flatMap(({ fieldsV1 }) => fieldsIn(fieldsV1)),
    [ANNOTATIONS, CLAIM, PARKED_CLAIM],
  )
}
