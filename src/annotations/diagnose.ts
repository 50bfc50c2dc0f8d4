import type { ManagedFieldsEntry, ObjectMeta } from '../cluster/types.js'
import { childOf, isMap, type Value } from '../yaml/value.js'
import { type Field, fieldsIn, without } from './field-set.js'
import { largestKey, LAST_APPLIED } from './measure.js'
import type { Diagnosis } from './object-report.js'
import {
  ARGO_CD_MANAGERS,
  CLAIM,
  holds,
  isClientSideApply,
  isServerSideApply,
  isUpdate,
  KUBECTL_CLIENT_SIDE,
} from './ownership.js'

const DEPLOYERS = ['kubectl', 'helm', 'kustomize-controller', 'helm-controller', 'Terraform', ...ARGO_CD_MANAGERS]

export interface Finding {
  diagnosis: Diagnosis
  writer: string
}

export function diagnose(metadata: ObjectMeta): Finding {
  const key = largestKey(metadata)
  if (key === LAST_APPLIED) return diagnoseLastApplied(metadata)
  const owner = metadata.managedFields?.find((entry) => holds(entry, ['f:metadata', 'f:annotations', `f:${key}`]))
  return { diagnosis: 'other-key', writer: owner?.manager ?? 'unknown' }
}

/** Whether the last-applied annotation will come back once it is removed. */
export function diagnoseLastApplied(metadata: ObjectMeta): Finding {
  const entries = metadata.managedFields ?? []
  const known = entries.filter(isClientSideApply)
  const clientSide = newest(
    known.length > 0 ? known : entries.filter((entry) => isUpdate(entry) && holds(entry, CLAIM)),
  )
  const serverSide = entries.filter((entry) => isServerSideApply(entry) && appliesTheManifest(entry, metadata))

  const argo = serverSide.find(({ manager = '' }) => ARGO_CD_MANAGERS.includes(manager))
  // The affected releases refresh kubectl's entry on every sync, so its time says nothing.
  if (argo && hasKubectlEntry(metadata)) return { diagnosis: 'argocd-migration', writer: argo.manager ?? 'unknown' }

  const applier = newest(serverSide)
  if (applier && (!clientSide || cameAfter(applier, clientSide)))
    return { diagnosis: 'leftover', writer: applier.manager ?? 'unknown' }
  // Helm never writes the annotation, and leaves it on an object that it adopts.
  const helm = entries.find((entry) => isUpdate(entry) && entry.manager === 'helm')
  if (helm && (!clientSide || cameAfter(helm, clientSide))) return { diagnosis: 'leftover', writer: 'helm' }
  return { diagnosis: 'client-side', writer: clientSide?.manager ?? 'unknown' }
}

export function hasKubectlEntry({ managedFields = [] }: ObjectMeta): boolean {
  return managedFields.some((entry) => isUpdate(entry) && entry.manager === KUBECTL_CLIENT_SIDE)
}

/** An apply that changed nothing has no time, and can only have come after whatever wrote the values. */
function timeOf(entry: ManagedFieldsEntry): string {
  return entry.time ?? '9999'
}

function newest(entries: ManagedFieldsEntry[]): ManagedFieldsEntry | undefined {
  return entries.toSorted((left, right) => timeOf(left).localeCompare(timeOf(right))).at(-1)
}

function cameAfter(later: ManagedFieldsEntry, earlier: ManagedFieldsEntry): boolean {
  if (timeOf(later) !== timeOf(earlier)) return timeOf(later) > timeOf(earlier)
  // Times are whole seconds. An update shares no field that it sets, and the first writer owns the maps themselves.
  const fields = fieldsIn(earlier.fieldsV1).filter(([top]) => top !== 'f:metadata')
  return without(fields, fieldsIn(later.fieldsV1)).length < fields.length || fields.some((field) => field.length === 1)
}

/** Tells a deployer from a controller that only adds a field of its own, such as a CA bundle. */
function appliesTheManifest(entry: ManagedFieldsEntry, { annotations }: ObjectMeta): boolean {
  if (DEPLOYERS.includes(entry.manager ?? '')) return true
  const manifest = parseManifest(annotations?.[LAST_APPLIED])
  const payload = fieldsIn(entry.fieldsV1).filter((field) => field[0] !== 'f:metadata' && !field.includes('f:caBundle'))
  return payload.some((field) => manifest === undefined || sets(manifest, field))
}

function sets(value: Value | undefined, [step, ...deeper]: Field): boolean {
  if (step === undefined || !isMap(value)) return value !== undefined
  return sets(childOf(value, step.slice(2)), deeper)
}

function parseManifest(text = ''): Value | undefined {
  try {
    return JSON.parse(text) as Value
  } catch {
    return undefined
  }
}
