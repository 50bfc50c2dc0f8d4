import jsonPatch, { type Operation } from 'fast-json-patch'
import { fieldsIn, toFieldSet } from '../annotations/field-set.js'
import { ANNOTATION_LIMIT, annotationBytes } from '../annotations/measure.js'
import type { KubeObject } from '../cluster/types.js'
import { isFilled, isMap, setChild, type Value, valueAt, type ValueMap } from '../yaml/value.js'
import { Rejection, Unmodelled } from './server-replies.js'

/** The object as an API server would store it after a JSON patch or a merge patch. */
export function patched(object: KubeObject, patch: Value): KubeObject {
  const result = (
    Array.isArray(patch) ? applyOperations(object, patch) : mergePatch(object as Value, patch)
  ) as KubeObject
  const { metadata } = result
  if ((metadata.resourceVersion ?? object.metadata.resourceVersion) !== object.metadata.resourceVersion) {
    throw new Rejection(409, 'the object has been modified')
  }
  for (const field of ['name', 'namespace', 'uid'] as const) {
    if (metadata[field] !== object.metadata[field]) throw new Unmodelled(`a change of metadata.${field}`)
  }
  if (JSON.stringify(result.status) !== JSON.stringify(object.status)) throw new Unmodelled('a change of status')
  if (object.immutable === true && JSON.stringify(result.data) !== JSON.stringify(object.data)) {
    throw new Rejection(422, 'data: Forbidden: field is immutable')
  }
  releaseRemovedFields(object, result)
  return admitted(result)
}

/** Checks what the server checks of every kind. */
export function admitted(object: KubeObject): KubeObject {
  const { metadata } = object
  for (const field of ['annotations', 'labels'] as const) {
    const values: unknown[] = Object.values(metadata[field] ?? {})
    if (values.some((value) => typeof value !== 'string')) throw new Unmodelled(`${field} that are not text`)
    if (values.length === 0) Reflect.deleteProperty(metadata, field)
  }
  if (annotationBytes(metadata) > ANNOTATION_LIMIT) {
    throw new Rejection(422, `metadata.annotations: Too long: may not be more than ${ANNOTATION_LIMIT} bytes`)
  }
  return object
}

function applyOperations(object: KubeObject, operations: Value[]): unknown {
  try {
    return jsonPatch.applyPatch(object, operations as unknown as Operation[], true, false).newDocument
  } catch (error) {
    // Releases of Kubernetes disagree on whether this adds the key or fails.
    const { operation } = error as { operation?: Operation }
    if (operation?.op === 'replace') throw new Unmodelled('a "replace" of a path that does not exist')
    throw new Rejection(422, 'the server rejected our request due to an error in our request')
  }
}

function mergePatch(target: Value | undefined, patch: Value): Value {
  if (!isMap(patch)) return patch
  const result: ValueMap = isMap(target) ? structuredClone(target) : {}
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) Reflect.deleteProperty(result, key)
    else setChild(result, key, mergePatch(valueAt(result, [key]), value))
  }
  return result
}

/** Whoever owned a field that this very patch removes owns it no longer, whatever the patch says. */
function releaseRemovedFields(before: KubeObject, after: KubeObject): void {
  const isRemoved = (field: string[]): boolean => {
    const path = field.map((step) => step.slice(2))
    return valueAt(before as Value, path) !== undefined && valueAt(after as Value, path) === undefined
  }
  const given = after.metadata.managedFields?.length ? after.metadata.managedFields : before.metadata.managedFields
  const entries = (given ?? [])
    .map((entry) => ({ ...entry, fieldsV1: toFieldSet(fieldsIn(entry.fieldsV1).filter((field) => !isRemoved(field))) }))
    .filter(({ fieldsV1 }) => isFilled(fieldsV1))
  if (entries.length > 0) after.metadata.managedFields = entries
  else delete after.metadata.managedFields
}
