import type { ManagedFieldsEntry, ObjectMeta } from '../../cluster/types.js'
import { lastAppliedBytes } from '../measure.js'
import { isClaiming, isServerSideApply } from '../ownership.js'
import { ownSyncOptions, SERVER_SIDE } from './application.js'
import type { Application, FailedSync } from './applications.js'

export const CLIENT_SIDE = 'ServerSideApply=false'
const REPLACE = 'Replace=true'

/** An object as Argo CD sees it. */
export interface Deployed {
  metadata: ObjectMeta
  owners: Application[]
  failure: FailedSync | undefined
}

/** How Argo CD writes an object. It is `pinned` to client-side apply by its own manifest. */
export type SyncMode = 'client-side' | 'pinned' | 'server-side' | 'replace'

/** What stands between a failed sync and its success. */
export type Cause =
  /** The old annotation, or nothing any more. */
  | 'leftover'
  | 'client-side'
  | 'pinned'
  | 'migration'
  /** The manifest's own annotations, as far as can be told. */
  | 'manifest'
  | 'other-limit'

/** The object's own options outrank its Application's, and what a failure shows of the new manifest outranks both. */
export function syncModeOf({ metadata, owners, failure }: Deployed): SyncMode | undefined {
  if (owners.length === 0) return undefined
  const own = ownSyncOptions(metadata)
  if (failure?.wasClientSide && avoidsClientSide(failure.syncOptions)) return 'pinned'
  const asks = (option: string): boolean =>
    (own.includes(option) && !failure?.wasClientSide) || owners.every(({ syncOptions }) => syncOptions.includes(option))
  if (asks(REPLACE)) return 'replace'
  if (own.includes(CLIENT_SIDE)) return 'pinned'
  return asks(SERVER_SIDE) ? 'server-side' : 'client-side'
}

export function causeOf(deployed: Deployed): Cause | undefined {
  const { metadata, failure } = deployed
  if (!failure) return undefined
  if (!failure.isOwnAnnotations) return 'other-limit'
  const { managedFields = [] } = metadata
  const { migratedManager, application } = failure
  if (migratedManager !== undefined) {
    const isOff = application.syncOptions.includes('ClientSideApplyMigration=false')
    return !isOff && managedFields.some(({ manager }) => manager === migratedManager) ? 'migration' : 'leftover'
  }
  const mode = syncModeOf(deployed)
  if (mode === 'client-side' || mode === 'pinned') return mode
  const wasServerSide =
    !failure.wasClientSide && avoidsClientSide([...failure.syncOptions, ...ownSyncOptions(metadata)])
  // A sweep since the failure leaves a claim with no annotation, or an heir's entry dated to the failed sync.
  const isMark = (entry: ManagedFieldsEntry): boolean =>
    isClaiming(entry) ||
    (isServerSideApply(entry) && failure.startedAt !== undefined && entry.time === failure.startedAt)
  const hadAnnotation = lastAppliedBytes(metadata) > 0 || managedFields.some(isMark)
  return wasServerSide && !hadAnnotation ? 'manifest' : 'leftover'
}

function avoidsClientSide(options: string[]): boolean {
  return options.includes(SERVER_SIDE) || options.includes(REPLACE)
}
