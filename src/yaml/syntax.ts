import { CHOMPING_MODE, COLLECTION_STYLE, type Event, EVENT_ID, SCALAR_STYLE, type ScalarEvent } from 'js-yaml'
import { construct, isMergeKey } from './construct.js'
import type { Dialect } from './dialect.js'
import { eventsOf } from './events.js'
import { commentsAbove, endOfEntry, lineEnd, lineStart, skipTrivia, trimBlankLines } from './lines.js'
import type { Key, Value } from './value.js'

/** Where a value stands in its text. */
export interface Node {
  type: 'scalar' | 'alias' | 'map' | 'list'
  /** A scalar written with `|` or `>`, or a collection written without brackets. */
  block: boolean
  value: Value
  text: string
  /** The anchor that this node sets, or that this alias names. */
  anchor: string | undefined
  /** The node that this alias names. */
  target: Node | undefined
  /** An anchor and a tag lie between `start` and `propertiesEnd`. */
  start: number
  propertiesEnd: number
  contentStart: number
  end: number
  entries: Entry[]
  hasReferences: boolean
  /** It ends in a `|+` scalar, which would swallow a blank line put after it. */
  endsOpen: boolean
}

/** A key with its value, or a list's item. */
export interface Entry {
  parent: Node
  key: Key
  isMerge: boolean
  node: Node
  /** The start of the comment lines right above, in a block collection. */
  commentStart: number
  start: number
  keyEnd: number
  /** Just past the `:` or `-`. */
  indicatorEnd: number
  /** In a block collection, past its last line and the deeper comments under it. */
  end: number
  column: number
}

/** The syntax tree of the document in a normalized text, if it has one that is not empty. */
export function parseSyntax(text: string, name: string, dialect?: Dialect): Node | undefined {
  const events = eventsOf(text, name)
  const nodeValues: Value[] = []
  const document = construct(events, text, name, { dialect, nodeValues }).find(({ value }) => value !== null)
  if (!document) return undefined
  const root = new SyntaxBuilder(events, text, nodeValues, document.event).node(0, document.offset)
  if (root.block && root.type !== 'scalar') placeComments(root, 0)
  return root
}

export function entryAt(root: Node | undefined, path: readonly Key[]): Entry | undefined {
  let entry: Entry | undefined
  for (const key of path) {
    const found = (entry?.node ?? root)?.entries.find((candidate) => candidate.key === key)
    if (!found) break
    entry = found
  }
  return entry
}

export function* nodesIn(node: Node): Generator<Node> {
  yield node
  for (const entry of node.entries) yield* nodesIn(entry.node)
}

function placeComments(collection: Node, bodyStart: number): void {
  let floor = bodyStart
  for (const entry of collection.entries) {
    const { node } = entry
    const line = lineStart(collection.text, entry.start)
    entry.commentStart = line < floor ? entry.start : commentsAbove(collection.text, line, floor)
    const isNested = node.block && node.type !== 'scalar'
    if (isNested) placeComments(node, lineEnd(node.text, node.propertiesEnd))
    const lastLineEnd = isNested || node.block ? node.end : lineEnd(node.text, node.end)
    floor = entry.end = endOfEntry(collection.text, lastLineEnd, entry.column)
  }
  collection.end = floor
}

class SyntaxBuilder {
  private readonly anchors = new Map<string, Node>()

  constructor(
    private readonly events: Event[],
    private readonly text: string,
    private readonly values: Value[],
    private next: number,
  ) {}

  /** `from` is where the text before the node ends. */
  node(from: number, knownStart?: number): Node {
    const value = this.values[this.next] ?? null
    const event = this.events[this.next++]
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) throw new Error('Expected a node')
    const anchor = event.anchorStart === -1 ? undefined : this.text.slice(event.anchorStart, event.anchorEnd)
    const isAlias = event.type === EVENT_ID.ALIAS
    const propertiesEnd = isAlias ? from : Math.max(from, event.anchorEnd, event.tagEnd)
    const contentStart = knownStart ?? skipTrivia(this.text, propertiesEnd)
    const node: Node = {
      type: 'alias',
      block: false,
      value,
      text: this.text,
      anchor,
      target: isAlias ? this.anchors.get(anchor ?? '') : undefined,
      start: propertiesEnd > from && knownStart === undefined ? skipTrivia(this.text, from) : contentStart,
      propertiesEnd,
      contentStart,
      end: event.anchorEnd,
      entries: [],
      hasReferences: anchor !== undefined,
      endsOpen: false,
    }
    if (event.type === EVENT_ID.SCALAR) this.scalar(node, event)
    else if (!isAlias) {
      node.type = event.type === EVENT_ID.MAPPING ? 'map' : 'list'
      node.block = event.style === COLLECTION_STYLE.BLOCK
      this.entries(node)
    }
    if (anchor !== undefined && !isAlias) this.anchors.set(anchor, node)
    return node
  }

  private scalar(node: Node, event: ScalarEvent): void {
    node.type = 'scalar'
    node.block = event.style === SCALAR_STYLE.LITERAL_BLOCK || event.style === SCALAR_STYLE.FOLDED_BLOCK
    if (node.block) {
      node.endsOpen = event.chomping === CHOMPING_MODE.KEEP
      node.end = node.endsOpen ? event.valueEnd : trimBlankLines(this.text, event.valueEnd, event.indent)
    } else if (event.valueStart === -1) {
      node.end = node.contentStart = node.propertiesEnd
      node.start = Math.min(node.start, node.end)
    } else {
      node.end = event.valueEnd + (event.style === SCALAR_STYLE.PLAIN ? 0 : 1)
    }
  }

  private entries(parent: Node): void {
    const { text } = this
    const bracketed = isBracketed(parent)
    let position = parent.contentStart + (bracketed ? 1 : 0)
    while (this.events[this.next]?.type !== EVENT_ID.POP) {
      const start = skipTrivia(text, position)
      const isMerge = parent.type === 'map' && isMergeKey(this.events[this.next], text)
      let key: Key = parent.entries.length
      let keyEnd = start
      let indicatorEnd = parent.block ? start + 1 : start
      if (parent.type === 'map') {
        const keyNode = this.node(/^\?\s/.test(text.slice(start, start + 2)) ? start + 1 : start)
        const colon = skipTrivia(text, keyNode.end)
        key = keyNode.value as string
        keyEnd = keyNode.end
        indicatorEnd = text[colon] === ':' ? colon + 1 : keyEnd
      }
      const node = this.node(indicatorEnd)
      const column = parent.block ? start - lineStart(text, start) : 0
      parent.entries.push({
        parent,
        key,
        isMerge,
        node,
        commentStart: start,
        start,
        keyEnd,
        indicatorEnd,
        end: node.end,
        column,
      })
      parent.hasReferences ||= node.hasReferences
      parent.endsOpen = node.endsOpen
      position = node.end
      if (bracketed && text[skipTrivia(text, position)] === ',') position = skipTrivia(text, position) + 1
    }
    this.next++
    parent.end = bracketed ? skipTrivia(text, position) + 1 : position
  }
}

/** False for the single pair in `[a: 1]`, a flow map with no braces. */
export function isBracketed(node: Node): boolean {
  return !node.block && node.text[node.contentStart] === (node.type === 'map' ? '{' : '[')
}
