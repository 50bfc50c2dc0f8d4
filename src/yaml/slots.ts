import { originOf, ownEntry } from './origins.js'
import type { Entry, Node } from './syntax.js'
import {
  childOf,
  type Collection,
  entriesOf,
  isMap,
  type Key,
  same,
  setChild,
  type Value,
  type ValueMap,
} from './value.js'

/** What each anchor means at this point of the output. */
export type Anchors = Map<string, Value>

/** One key or item of the value to write, with the text that it came from. */
export interface Slot {
  key: Key
  value: Value
  origin: Entry | undefined
}

export interface Arrangement {
  /** Slots that go before the first entry of the old text. */
  leading: Slot[]
  /** Slots that stand where an old entry stood. Ask in order: a merge depends on the anchors before it. */
  inPlaceOf: (entry: Entry) => Slot[]
}

/** Decides where each slot of a collection goes among the entries of its old text. */
export function arrange(node: Node, value: Collection, anchors: Anchors): Arrangement {
  const slots = entriesOf(value).map(([key, child]) => ({ key, value: child, origin: originOf(value, key, node) }))
  return Array.isArray(value) ? arrangeList(node, slots) : arrangeMap(node, value, slots, anchors)
}

function arrangeList(node: Node, slots: Slot[]): Arrangement {
  const leading: Slot[] = []
  const places = new Map<Entry, Slot[]>()
  let current = leading
  let lastIndex = -1
  for (const slot of slots) {
    if (slot.origin?.parent === node && Number(slot.origin.key) > lastIndex) {
      lastIndex = Number(slot.origin.key)
      places.set(slot.origin, (current = []))
    }
    current.push(slot)
  }
  return { leading, inPlaceOf: (entry) => places.get(entry) ?? [] }
}

function arrangeMap(node: Node, value: ValueMap, slots: Slot[], anchors: Anchors): Arrangement {
  const places = new Map<Entry, Slot>()
  const homeless = new Map<Key, Slot>()
  // A key renamed within its map stays on its line.
  for (const slot of slots) if (slot.origin?.parent === node) places.set(slot.origin, slot)
  for (const slot of slots) {
    if (slot.origin && places.get(slot.origin) === slot) continue
    const own = ownEntry(node, slot.key)
    if (own && !places.has(own)) places.set(own, slot)
    else homeless.set(slot.key, slot)
  }

  const mergeSlots = (entry: Entry): Slot[] => {
    const before = inherited(entry.node, (source) => source.value) ?? {}
    const now = inherited(entry.node, (source) =>
      source.type === 'alias' ? anchors.get(source.anchor ?? '') : source.hasReferences ? undefined : source.value,
    )
    const keys = Object.keys(now ?? {})
    const stillFits = slots.length > 0 && keys.every((key) => Object.hasOwn(value, key) && Object.hasOwn(before, key))
    if (now && stillFits) {
      for (const key of keys) if (same(childOf(now, key), childOf(value, key))) homeless.delete(key)
      return [{ key: entry.key, value: mergedValue(entry.node, anchors), origin: entry }]
    }
    const expanded = Object.keys(before).flatMap((key) => homeless.get(key) ?? [])
    for (const { key } of expanded) homeless.delete(key)
    return expanded
  }

  return {
    leading: [],
    inPlaceOf(entry) {
      const placed = places.get(entry)
      const here = entry.isMerge ? mergeSlots(entry) : placed ? [placed] : []
      return entry === node.entries.at(-1) ? [...here, ...homeless.values()] : here
    },
  }
}

/** The keys that a `<<` brings in, or nothing where one of its sources is no longer a map. */
function inherited(merged: Node, valueOf: (source: Node) => Value | undefined): ValueMap | undefined {
  const result: ValueMap = {}
  const sources = merged.type === 'list' ? merged.entries.map((entry) => entry.node) : [merged]
  for (const source of sources.toReversed()) {
    const map = valueOf(source)
    if (!isMap(map)) return undefined
    for (const [key, child] of Object.entries(map)) setChild(result, key, child)
  }
  return result
}

/** The value under which the `<<` entry's own text stays as it is. */
function mergedValue(merged: Node, anchors: Anchors): Value {
  if (merged.type === 'list') return merged.entries.map((entry) => mergedValue(entry.node, anchors))
  return merged.type === 'alias' ? (anchors.get(merged.anchor ?? '') ?? null) : merged.value
}
