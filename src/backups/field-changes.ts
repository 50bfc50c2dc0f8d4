import type { KubeObject } from '../cluster/types.js'
import { childOf, entriesOf, isCollection, isMap, same, type Value, valueAt } from '../yaml/value.js'

/** A side is absent where the field is. A list counts as one field. */
export interface FieldChange {
  path: string[]
  before?: Value | undefined
  after?: Value | undefined
}

// Other writers add keys to these, so each key is a field of its own even where the map is new.
const SHARED_MAPS = ['annotations', 'labels']

export function fieldChanges(before: KubeObject, after: KubeObject): FieldChange[] {
  return differences(before as Value, after as Value, []).filter(
    ({ path }) => path.join() !== 'metadata,resourceVersion',
  )
}

function differences(before: Value | undefined, after: Value | undefined, path: string[]): FieldChange[] {
  if (before === after) return []
  const absent = SHARED_MAPS.includes(path.at(-1) ?? '') ? {} : undefined
  const [left, right] = [before ?? absent, after ?? absent]
  if (!isMap(left) || !isMap(right)) return same(before, after) ? [] : [{ path, before, after }]
  return [...new Set([...Object.keys(left), ...Object.keys(right)])].flatMap((key) =>
    differences(childOf(left, key), childOf(right, key), [...path, key]),
  )
}

export function isOwnership({ path }: FieldChange): boolean {
  return path.join() === 'metadata,managedFields'
}

export function fieldIn(object: KubeObject, { path }: FieldChange): Value | undefined {
  return valueAt(object as Value, path)
}

export function holds(object: KubeObject, field: FieldChange, side: 'before' | 'after'): boolean {
  return same(fieldIn(object, field) ?? null, field[side] ?? null)
}

/** The changes as the server stored them, less those that it passed over. */
export function asStored(fields: FieldChange[], object: KubeObject): FieldChange[] {
  return fields.flatMap((field) => {
    if (isOwnership(field)) return [field]
    return holds(object, field, 'before') ? [] : [{ ...field, after: fieldIn(object, field) }]
  })
}

/** Whether `stored` is what was `sent`, give or take the server's defaults. */
export function includes(stored: Value | undefined, sent: Value | undefined): boolean {
  if (!isCollection(stored) || !isCollection(sent)) return (stored ?? null) === (sent ?? null)
  const isWhole = !Array.isArray(sent) || stored.length === sent.length
  return isWhole && entriesOf(sent).every(([key, child]) => includes(childOf(stored, key), child))
}
