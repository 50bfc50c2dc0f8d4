import { ApiError, hasReason } from '../cluster/api-error.js'
import { unchangedSince } from '../cluster/client.js'
import type { Cluster, JsonPatchOperation, KubeObject, ManagedFieldsEntry, ResourceType } from '../cluster/types.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import type { Backup } from './backup.js'
import { diagnoseLastApplied } from './diagnose.js'
import { LAST_APPLIED, LAST_APPLIED_POINTER, lastAppliedBytes, OPT_OUT } from './measure.js'
import { type ObjectReport, reportOn, withoutContent } from './object-report.js'
import { type HandOver, handOver, hasParkedClaim, isClientSideApply, parkClaim, unparkClaim } from './ownership.js'

export const MAX_CONFLICTS = 6
export const METADATA = { metadataOnly: true }

export interface StripOptions {
  threshold: number
  dryRun: boolean
  backup?: Backup | undefined
  handOverTo?: string | undefined
  /** A reason to leave an oversized annotation where it is. */
  reasonToKeep?: ((object: KubeObject) => string | undefined) | undefined
}

/** Whether the metadata alone suggests that `strip` has work to do. */
export function isCandidate({ metadata }: KubeObject, { threshold, handOverTo }: StripOptions): boolean {
  const bytes = lastAppliedBytes(metadata)
  const mayNeedHeir =
    handOverTo !== undefined && bytes === 0 && metadata.managedFields?.some(isClientSideApply) === true
  return bytes > threshold || mayNeedHeir || hasParkedClaim(metadata.managedFields)
}

export function replaceManagedFields(entries: ManagedFieldsEntry[]): JsonPatchOperation {
  // To the server an empty list means "leave as it is", and one empty entry means "none".
  return { op: 'add', path: '/metadata/managedFields', value: entries.length > 0 ? entries : [{}] }
}

type Result = Pick<ObjectReport, 'outcome' | 'freedBytes' | 'handedOver' | 'note' | 'error'>

/** Takes one object to its swept state. Every write is guarded, and after a race it decides again from a fresh read. */
export class Strip {
  /** Whether the API server has stopped answering. */
  lostContact = false
  private result: Result | undefined
  /** What a patch that got no clear answer would have achieved. */
  private unconfirmed: Result | undefined

  constructor(
    private readonly cluster: Cluster,
    private readonly type: ResourceType,
    private object: KubeObject,
    private readonly options: StripOptions,
  ) {}

  /** Nothing where a closer look shows that there was nothing to do. */
  async run(): Promise<ObjectReport | undefined> {
    const { metadata } = this.object
    const isOversized = lastAppliedBytes(metadata) > this.options.threshold
    const found = { ...reportOn(this.type.kind, metadata), ...(isOversized && diagnoseLastApplied(metadata)) }
    try {
      const result = await this.converge()
      if (result) return { ...found, ...result }
      return isOversized
        ? { ...found, outcome: 'skipped', note: 'Already clean: something else changed it first.' }
        : undefined
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      this.lostContact = hasReason(error, 'unreachable', 'timeout')
      const isHalfDone = this.result?.outcome === 'stripped' || hasParkedClaim(this.object.metadata.managedFields)
      const isUnclear = error instanceof ApiError && error.mayHaveApplied
      const state = isHalfDone
        ? 'The annotation is removed, and the next run will put its ownership back. '
        : isUnclear
          ? 'The patch may have been applied; the next run will settle it. '
          : ''
      return { ...found, outcome: 'failed', error: state + withoutContent(error.message, metadata) }
    }
  }

  private async converge(): Promise<Result | undefined> {
    for (let conflicts = 1; ; conflicts++) {
      try {
        await this.removeAnnotation()
        await this.returnClaim()
        return this.result
      } catch (error) {
        if (hasReason(error, 'not-found')) return { outcome: 'gone' }
        if (!hasReason(error, 'conflict', 'invalid')) throw error
        const current = await this.cluster.get(this.type, this.object.metadata, METADATA)
        if (!current) return { outcome: 'gone' }
        // A 422 is both "no such key" and a policy's denial. Only the first needs the object to have changed.
        const isUnchanged = current.metadata.resourceVersion === this.object.metadata.resourceVersion
        if ((isUnchanged && error.reason === 'invalid') || conflicts === MAX_CONFLICTS) throw error
        const isSameObject = current.metadata.uid === this.object.metadata.uid
        const wasApplied = isSameObject && error.mayHaveApplied && lastAppliedBytes(current.metadata) === 0
        this.result = wasApplied ? this.unconfirmed : isSameObject ? this.result : undefined
        this.object = current
      }
    }
  }

  private async removeAnnotation(): Promise<void> {
    const { metadata } = this.object
    const { threshold, dryRun, backup, handOverTo, reasonToKeep } = this.options
    const { namespace, name, uid, annotations, managedFields = [] } = metadata
    const bytes = lastAppliedBytes(metadata)
    const heir = handOverTo === undefined ? undefined : handOver(managedFields, handOverTo)
    if (bytes <= threshold && !(bytes === 0 && heir && (await this.isLarge()))) return

    const reason = annotations?.[OPT_OUT] === 'true' ? `Opted out with ${OPT_OUT}.` : reasonToKeep?.(this.object)
    if (reason !== undefined) {
      this.result = { outcome: 'skipped', note: reason }
      return
    }
    if (!dryRun) {
      const { apiVersion, kind, plural } = this.type
      const handedOverTo = heir && handOverTo
      await backup?.save({
        apiVersion,
        kind,
        plural,
        namespace,
        name,
        uid,
        annotation: annotations?.[LAST_APPLIED],
        managedFields,
        handedOverTo,
      })
    }
    const ownership = heir?.managedFields ?? parkClaim(managedFields)
    this.unconfirmed = this.intended(bytes, heir)
    try {
      await this.patch([
        ...(bytes > 0 ? [{ op: 'remove', path: LAST_APPLIED_POINTER } as const] : []),
        ...(heir || hasParkedClaim(ownership) ? [replaceManagedFields(ownership)] : []),
      ])
    } catch (error) {
      if (error instanceof ApiError && !error.mayHaveApplied && !dryRun) backup?.retract?.()
      throw error
    }
    this.result = this.unconfirmed
  }

  private intended(bytes: number, heir: HandOver | undefined): Result {
    const { dryRun, handOverTo } = this.options
    return {
      outcome: dryRun ? 'would-strip' : 'stripped',
      freedBytes: bytes > 0 ? bytes + LAST_APPLIED.length : 0,
      ...(heir && { handedOver: heir.moved }),
      ...(bytes === 0 && { note: 'The annotation was already gone; only ownership changes.' }),
      ...(handOverTo !== undefined &&
        !heir && { note: 'Nothing to hand over: no known client-side applier owns fields here.' }),
    }
  }

  private async returnClaim(): Promise<void> {
    const { metadata } = this.object
    if (!hasParkedClaim(metadata.managedFields)) return
    const isLeftover = this.unconfirmed === undefined
    this.unconfirmed ??= {
      outcome: this.options.dryRun ? 'would-strip' : 'stripped',
      freedBytes: 0,
      note: 'Finishes a strip that an earlier run began.',
    }
    await this.patch([replaceManagedFields(unparkClaim(metadata.managedFields ?? [], lastAppliedBytes(metadata) > 0))])
    if (isLeftover) this.result ??= this.unconfirmed
  }

  private async patch(operations: JsonPatchOperation[]): Promise<void> {
    const patched = await this.cluster.patch(
      this.type,
      this.object.metadata,
      [unchangedSince(this.object), ...operations],
      METADATA,
    )
    // A mutating webhook can undo a patch and still let it succeed.
    if (operations.some(({ op }) => op === 'remove') && lastAppliedBytes(patched.metadata) > this.options.threshold) {
      throw new Refusal(
        'The server accepted the patch, but the annotation is still there. Look for a mutating webhook that restores it.',
        'api-error',
      )
    }
    if (!this.options.dryRun) this.object = patched
  }

  private async isLarge(): Promise<boolean> {
    const whole = await this.cluster.get(this.type, this.object.metadata)
    const content = whole && { ...whole, metadata: { ...whole.metadata, managedFields: undefined } }
    return Buffer.byteLength(JSON.stringify(content ?? '')) > this.options.threshold
  }
}
