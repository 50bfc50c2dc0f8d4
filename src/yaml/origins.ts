import { diffArrays } from 'diff'
import type { Entry, Node } from './syntax.js'
import { type Collection, type Key, same, type Value, type ValueMap } from './value.js'

// Edited values are plain data. These side tables remember which piece of text a value came from.
const movedInto = new WeakMap<ValueMap, Map<string, Entry>>()
const itemOrigins = new WeakMap<Value[], (Entry | undefined)[]>()
const movedAway = new WeakSet<Entry>()
const entriesByKey = new WeakMap<Node, Map<Key, Entry>>()

const MAX_ALIGNMENT_EDITS = 500

export function ownEntry(node: Node | undefined, key: Key): Entry | undefined {
  if (!node) return undefined
  if (node.type === 'list') return typeof key === 'number' ? node.entries[key] : undefined
  let byKey = entriesByKey.get(node)
  if (!byKey) {
    byKey = new Map(node.entries.filter((entry) => !entry.isMerge).map((entry) => [entry.key, entry]))
    entriesByKey.set(node, byKey)
  }
  return byKey.get(key)
}

/** The text that stands behind one slot of a collection, where `node` is the text behind the collection. */
export function originOf(collection: Collection, key: Key, node: Node | undefined): Entry | undefined {
  if (Array.isArray(collection)) return originsOfItems(collection, node)[Number(key)]
  const own = ownEntry(node, key)
  return movedInto.get(collection)?.get(String(key)) ?? (own && !movedAway.has(own) ? own : undefined)
}

export function recordMove(collection: Collection, key: Key, origin: Entry, node: Node | undefined): void {
  movedAway.add(origin)
  if (Array.isArray(collection)) originsOfItems(collection, node)[Number(key)] = origin
  else movedInto.set(collection, (movedInto.get(collection) ?? new Map<string, Entry>()).set(String(key), origin))
}

export function hasMovedAway(entry: Entry): boolean {
  return movedAway.has(entry)
}

/** Removes a slot, and keeps the items after it with their own text. */
export function removeSlot(collection: Collection, key: Key, node: Node | undefined): void {
  if (Array.isArray(collection)) {
    originsOfItems(collection, node).splice(Number(key), 1)
    collection.splice(Number(key), 1)
  } else {
    movedInto.get(collection)?.delete(String(key))
    Reflect.deleteProperty(collection, key)
  }
}

function originsOfItems(list: Value[], node: Node | undefined): (Entry | undefined)[] {
  let origins = itemOrigins.get(list)
  if (!origins) {
    origins =
      node?.type === 'list'
        ? align(
            node.entries.filter((entry) => !movedAway.has(entry)),
            list,
          )
        : []
    itemOrigins.set(list, origins)
  }
  return origins
}

/** Pairs a list that was set as a whole with the items in the text: equal ones first, then by position. */
function align(entries: Entry[], list: Value[]): (Entry | undefined)[] {
  const before = entries.map((entry) => entry.node.value)
  const changes = diffArrays(before, list, { comparator: same, maxEditLength: MAX_ALIGNMENT_EDITS })
  if (!changes) return entries.slice(0, list.length)
  const origins: (Entry | undefined)[] = []
  let removed: Entry[] = []
  let next = 0
  for (const change of changes) {
    const source = change.added ? removed : entries.slice(next, (next += change.count))
    removed = change.removed ? source : []
    if (!change.removed) for (let index = 0; index < change.count; index++) origins.push(source[index])
  }
  return origins
}
