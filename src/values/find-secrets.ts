import { type Event, EVENT_ID, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml'
import { Refusal } from '../errors-and-logs/refusal.js'
import { eventsOf } from '../yaml/events.js'
import { resolvePlain } from '../yaml/scalars.js'
import type { Value, ValueMap } from '../yaml/value.js'
import { isEnvelope, isSecretSlot, type KnownSecrets, looksSecret, SECRET_HINT } from './secrets.js'
import type { Stretch } from './text-search.js'

/** The keys by which a map says that its other keys are secret, or are not. */
const TELLING_KEYS = new Set(['apiVersion', 'kind', 'metadata', 'name', 'spec'])

/** A key or a scalar, and where it stands. */
export interface Token {
  start: number
  end: number
  role: 'key' | 'secret' | 'value'
  value: Exclude<Value, object>
  /** The tokens of a string that is YAML itself. */
  inside?: Token[] | undefined
}

export interface Search {
  isSecretFile: boolean
  /** Receives every secret of the text, since it may also stand where nothing marks it as one. */
  secrets: KnownSecrets
  /** Which tokens to return. */
  isWanted: (start: number, end: number) => boolean
}

/**
 * Tells the secrets of a YAML text from the rest. Nothing where it is not made of maps and lists. It works on the
 * parser's events, because a tree of a large file costs several times as much.
 */
export function findSecrets(text: string, search: Search, offset = 0): Token[] | undefined {
  try {
    return new Finder(eventsOf(text, ''), text, search, offset).tokens()
  } catch (error) {
    if (error instanceof Refusal) return undefined
    throw error
  }
}

const [VALUE, SECRET, KEY] = [0, 1, 2]

class Finder {
  private next = 0
  private readonly roles: Uint8Array
  private readonly anchors = new Map<string, Stretch>()
  private readonly aliases: [event: number, target: Stretch][] = []

  constructor(
    private readonly events: Event[],
    private readonly text: string,
    private readonly search: Search,
    private readonly offset: number,
  ) {
    this.roles = new Uint8Array(events.length)
  }

  tokens(): Token[] | undefined {
    for (; this.next < this.events.length; this.next++) {
      const root = this.events[++this.next]
      if (root?.type === EVENT_ID.SCALAR && root.valueStart !== -1) return undefined
      if (root?.type !== EVENT_ID.POP) this.node(true)
    }
    // From the end, because an alias may lie inside what a later one names.
    for (const [event, target] of this.aliases.toReversed()) if (this.roles[event] === SECRET) this.hide(...target)

    const tokens: Token[] = []
    for (const [index, event] of this.events.entries()) {
      const token = event.type === EVENT_ID.SCALAR && this.token(event, this.roles[index])
      if (token) tokens.push(token)
    }
    return tokens
  }

  private node(isRoot = false): void {
    const start = this.next++
    const event = this.events[start]
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) throw new Error('Expected a node')
    if (event.type === EVENT_ID.MAPPING) this.map(isRoot && this.search.isSecretFile)
    if (event.type === EVENT_ID.SEQUENCE) {
      while (!this.closes()) this.node()
      if (isRoot && this.search.isSecretFile) this.hide(start, this.next)
    }
    if (event.anchorStart === -1) return
    const anchor = this.text.slice(event.anchorStart, event.anchorEnd)
    if (event.type === EVENT_ID.ALIAS) this.aliases.push([start, this.anchors.get(anchor) ?? [0, 0]])
    else this.anchors.set(anchor, [start, this.next])
  }

  private map(isAllSecret: boolean): void {
    const telling: ValueMap = {}
    const entries: [key: string, ...Stretch][] = []
    while (!this.closes()) {
      const key = String(this.valueAt(this.next))
      this.roles[this.next] = KEY
      this.node()
      if (TELLING_KEYS.has(key)) telling[key] = this.valueAt(this.next)
      const start = this.next
      this.node()
      entries.push([key, start, this.next])
    }
    for (const [key, start, end] of entries) {
      const isSecret = this.search.isSecretFile
        ? (isAllSecret && !isEnvelope(telling, key)) || key === 'annotations' || isSecretSlot(telling, key)
        : isSecretSlot(telling, key) && typeof this.valueAt(start) !== 'boolean'
      if (isSecret) this.hide(start, end)
    }
  }

  private closes(): boolean {
    const isEnd = this.events[this.next]?.type === EVENT_ID.POP
    if (isEnd) this.next++
    return isEnd
  }

  private hide(start: number, end: number): void {
    for (let index = start; index < end; index++) if (this.roles[index] === VALUE) this.roles[index] = SECRET
  }

  private valueAt(index: number): Token['value'] {
    const event = this.events[index]
    return event?.type === EVENT_ID.SCALAR ? this.valueOf(event) : null
  }

  private valueOf(event: ScalarEvent): Token['value'] {
    const text = getScalarValue(this.text, event)
    return event.style === SCALAR_STYLE.PLAIN ? (resolvePlain(text) as Token['value']) : text
  }

  private token(event: ScalarEvent, role = VALUE): Token | undefined {
    const { secrets, isWanted } = this.search
    const [start, end] = stretchOf(event, role === SECRET)
    const isKept = end > start && isWanted(this.offset + start, this.offset + end)
    if (role === KEY && !isKept) return undefined
    const value = this.valueOf(event)
    const isBlock = event.style === SCALAR_STYLE.LITERAL_BLOCK || event.style === SCALAR_STYLE.FOLDED_BLOCK
    const inside =
      role === VALUE && isBlock && SECRET_HINT.test(String(value))
        ? findSecrets(this.text.slice(start, end), this.search, this.offset + start)
        : undefined
    const isSecret = role === SECRET || (role === VALUE && !inside && looksSecret(value))
    if (isSecret) secrets.suspect(value)
    if (!isKept) return undefined
    const name = isSecret ? 'secret' : role === KEY ? 'key' : 'value'
    return { start: this.offset + start, end: this.offset + end, role: name, value, inside }
  }
}

function stretchOf(event: ScalarEvent, isSecret: boolean): Stretch {
  const { style, valueStart, valueEnd, tagStart, tagEnd, anchorStart, anchorEnd } = event
  const quote = style === SCALAR_STYLE.SINGLE_QUOTED || style === SCALAR_STYLE.DOUBLE_QUOTED ? 1 : 0
  const stretch: Stretch = [valueStart - quote, valueEnd + quote]
  if (!isSecret) return stretch
  // A password that starts with "!" or "&", and has no quotes, reads as a tag or an anchor.
  if (tagStart !== -1) return [tagStart, Math.max(tagEnd, stretch[1])]
  return anchorStart !== -1 && valueStart === -1 ? [anchorStart, anchorEnd] : stretch
}
