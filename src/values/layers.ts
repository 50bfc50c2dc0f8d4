import {
  childOf,
  type Collection,
  entriesOf,
  isCollection,
  isFilled,
  isMap,
  type Key,
  same,
  setChild,
  type Value,
  type ValueMap,
} from '../yaml/value.js'

/** One node of the tree, as a plain file and its `secrets.` companion each hold it. */
export interface Layers<T = Value> {
  plain?: T | undefined
  secret?: T | undefined
}

function interleave(plain: Value | undefined, secret: Value | undefined): boolean {
  return isCollection(plain) && isCollection(secret) && Array.isArray(plain) === Array.isArray(secret)
}

/** Maps merge by key and lists by index. Otherwise the companion wins. */
export function merge({ plain, secret }: Layers): Value | undefined {
  if (secret === undefined) return plain
  if (!interleave(plain, secret)) return secret
  const merged: Collection = Array.isArray(plain) ? [...plain] : { ...(plain as ValueMap) }
  for (const [key] of entriesOf(secret as Collection)) {
    setChild(merged, key, merge(childLayers({ plain, secret }, key)) ?? null)
  }
  return merged
}

export function childLayers({ plain, secret }: Layers, key: Key): Layers {
  if (secret === undefined) return { plain: childOf(plain, key) }
  const child = { plain: interleave(plain, secret) ? childOf(plain, key) : undefined, secret: childOf(secret, key) }
  // In a companion's list, {} only holds a place for the items after it.
  const isPlaceholder = typeof key === 'number' && isMap(child.secret) && !isFilled(child.secret)
  return isPlaceholder && child.plain !== undefined ? { plain: child.plain } : child
}

/** Divides a new value between the two files. What was in the companion, or was read from one, goes there. */
export function divide(value: Value, old: Layers, holdsSecret: (value: Value) => boolean): Layers {
  if (same(merge(old), value)) return old
  if (old.secret === undefined && !holdsSecret(value)) return { plain: value }
  if (!isMap(value) || (old.secret !== undefined && !isMap(old.secret))) return { secret: value }

  const layers = { plain: {} as ValueMap, secret: {} as ValueMap }
  for (const [key, child] of Object.entries(value)) {
    const { plain, secret } = divide(child, childLayers(old, key), holdsSecret)
    if (plain !== undefined) setChild(layers.plain, key, plain)
    if (secret !== undefined) setChild(layers.secret, key, secret)
  }
  return {
    plain: isFilled(layers.plain) || old.plain !== undefined ? layers.plain : undefined,
    secret: isFilled(layers.secret) || old.secret !== undefined ? layers.secret : undefined,
  }
}
