import { commentsOf } from './comments.js'
import { editFlow } from './flow.js'
import { lineEnd, lineStart, reindent } from './lines.js'
import { hasMovedAway, originOf } from './origins.js'
import { fitsLiteralBlock, quoted, scalarText } from './scalars.js'
import { arrange, type References, type Slot } from './slots.js'
import { editString, isEditedInPlace } from './strings.js'
import type { Style } from './style.js'
import { type Entry, isBracketed, type Node } from './syntax.js'
import { type Collection, entriesOf, isCollection, isFilled, isMap, type Key, same, type Value } from './value.js'

// Marks the end of a `|+` scalar until the text is whole. YAML cannot contain it.
const OPEN_END = '\0'

/** Writes a value over the text that it was read from, and keeps every byte that still says the right thing. */
export function render(
  text: string,
  root: Node | undefined,
  value: Value,
  style: Style,
  references: References,
): string {
  return new Renderer(style, references).document(text, root, value).replace(/\0(?: *\r?\n)*/g, '')
}

function holds(node: Node, value: Value): value is Collection {
  return node.type === 'list' ? Array.isArray(value) : node.type === 'map' && isMap(value)
}

/** Whether the entry's text came here with a move. Otherwise it is only a model, and still stands where it was. */
function isForeign(origin: Entry, model: Node | undefined): boolean {
  return origin.parent !== model || hasMovedAway(origin)
}

/** Block methods return whole lines. Nodes are visited in the order of the output, as anchors require. */
class Renderer {
  /** Comments whose place is gone. They go above the nearest block entry. */
  private displaced: string[] = []

  constructor(
    private readonly style: Style,
    private readonly references: References,
  ) {}

  document(text: string, root: Node | undefined, value: Value): string {
    const { eol } = this.style
    const fresh = (): string => (isFilled(value) ? this.newLines(value, 0) : this.newInline(value, false) + eol)
    if (!root) return text.replace(/^(?:~|null|\.\.\.)[ \t]*\r?\n/m, '') + fresh()
    const first = root.block ? root.entries[0] : undefined
    if (!first) {
      const inline = this.inline(root, value, false)
      return this.takeDisplaced(0) + text.slice(0, root.start) + inline + text.slice(root.end)
    }
    const head = text.slice(0, first.commentStart)
    if (!holds(root, value)) return head + fresh() + text.slice(root.end)
    const body = this.body(root, value, first.commentStart)
    return head + body + (isFilled(value) ? '' : fresh()) + text.slice(root.end)
  }

  private body(node: Node, value: Collection, from: number): string {
    const { text } = node
    const column = node.entries[0]?.column ?? 0
    const { leading, inPlaceOf } = arrange(node, value, this.references)
    const write = (slots: Slot[] = [], place?: Entry): string =>
      slots.map((slot) => this.slotLines(slot, column, place)).join('')
    let lines = write(leading)
    let position = from
    for (const entry of node.entries) {
      const keepsComments = !hasMovedAway(entry)
      const line = lineStart(text, entry.start)
      if (line > position) lines += text.slice(position, keepsComments ? line : entry.commentStart)
      lines += write(inPlaceOf(entry), entry)
      position = entry.end
    }
    return lines
  }

  private slotLines({ key, value, origin }: Slot, column: number, place?: Entry): string {
    const pad = ' '.repeat(column)
    if (!origin?.parent.block || typeof origin.key !== typeof key) {
      const comments = origin ? commentsOf(origin) : []
      const lines = pad + this.indicator(key) + this.newValue(key, value, column, origin?.node, '')
      return comments.map((comment) => pad + comment + this.style.eol).join('') + this.takeDisplaced(column) + lines
    }
    const { text } = origin.node
    const bringsComments = (origin !== place || hasMovedAway(origin)) && origin.commentStart < origin.start
    const above = bringsComments ? text.slice(origin.commentStart, lineStart(text, origin.start)) : ''
    const indicator =
      typeof key === 'number' || key === origin.key
        ? text.slice(origin.start, origin.indicatorEnd)
        : this.indicator(key)
    const edited = ' '.repeat(origin.column) + indicator + this.editedValue(origin, value)
    const lines = above + this.takeDisplaced(origin.column) + edited
    if (origin === place) return lines
    return reindent(lines, column - origin.column).replace(/\r?\n/g, this.style.eol)
  }

  /** What follows an entry's `:` or `-`. */
  private editedValue(entry: Entry, value: Value): string {
    const { node, indicatorEnd, column } = entry
    const { text } = node
    const closing = node.endsOpen && node.end === entry.end ? OPEN_END : ''
    if (this.isIntact(node, value)) return text.slice(indicatorEnd, entry.end) + closing

    const first = node.block ? node.entries[0] : undefined
    if (first && holds(node, value)) {
      const isCompact = lineStart(text, first.start) <= indicatorEnd
      const from = isCompact ? first.start : lineEnd(text, node.propertiesEnd)
      const body = this.anchored(node, value, () => this.body(node, value, from)) + text.slice(node.end, entry.end)
      if (isFilled(value)) return text.slice(indicatorEnd, from) + (isCompact ? body.replace(/^ +/, '') : body)
      const restOfLine = isCompact ? this.style.eol : text.slice(node.propertiesEnd, from)
      return `${text.slice(indicatorEnd, node.propertiesEnd)} ${this.newInline(value, false)}${restOfLine}${body}`
    }

    const edited = typeof value === 'string' && isEditedInPlace(node, value) && editString(node, value, this.style.eol)
    if (edited)
      return (
        text.slice(indicatorEnd, node.contentStart) +
        this.anchored(node, value, () => edited) +
        text.slice(node.end, entry.end) +
        closing
      )

    const isMultiline = typeof value === 'string' && fitsLiteralBlock(value)
    const staysInline = isFilled(value) ? node.entries.length > 0 || this.aliasHolds(node, value) : !isMultiline
    if (!node.block && (staysInline || this.aliasHolds(node, value))) {
      const space = node.start === indicatorEnd ? ' ' : ''
      const inline = this.inline(node, value, false)
      return text.slice(indicatorEnd, node.start) + space + inline + text.slice(node.end, entry.end)
    }

    const headerEnd = node.block ? (first ? node.propertiesEnd : node.contentStart) : node.end
    const header = text.slice(headerEnd, lineEnd(text, headerEnd))
    const comment = (first ? /^[ \t]+#[^\r\n]*/ : /[ \t]+#[^\r\n]*/).exec(header)?.[0] ?? ''
    if (!node.block) this.displaced.push(...(text.slice(indicatorEnd, node.start).match(/#[^\r\n]*/g) ?? []))
    this.keepCommentsOfEmpty(node)
    const below = text.slice(node.block ? node.end : lineEnd(text, node.end), entry.end)
    // Comments indented under a `|` scalar would become part of it.
    const underneath = below.replace(/^[ \t]+(?=#)/gm, ' '.repeat(column))
    const above = this.displaced.splice(0)
    const written = this.newValue(entry.key, value, column, node.type === 'alias' ? node : undefined, comment)
    this.displaced.push(...above)
    return written + underneath
  }

  private isIntact(node: Node, value: Value): boolean {
    if (node.type === 'alias' || (node.entries.length > 0 && node.hasReferences) || !same(node.value, value))
      return false
    if (node.anchor !== undefined) this.references.anchors.set(node.anchor, value)
    return true
  }

  private aliasHolds(node: Node, value: Value): boolean {
    return node.type === 'alias' && same(this.references.anchors.get(node.anchor ?? ''), value)
  }

  private anchored(node: Node, value: Value, write: () => string): string {
    if (node.anchor === undefined) return write()
    this.references.anchors.delete(node.anchor)
    const text = write()
    this.references.anchors.set(node.anchor, value)
    return text
  }

  /** The text for a node that is not a block, from its anchor to its end. */
  private inline(node: Node, value: Value, inFlow: boolean): string {
    const { text } = node
    if (this.isIntact(node, value) || this.aliasHolds(node, value)) return text.slice(node.start, node.end)
    if (node.type === 'alias') return this.newInline(value, inFlow, node)
    return this.anchored(node, value, () => {
      if (holds(node, value) && isBracketed(node) && node.entries.length > 0) {
        const write = (slot: Slot, place?: Entry): string => this.flowSlot(slot, place)
        return (
          text.slice(node.start, node.contentStart) +
          editFlow(node, arrange(node, value, this.references), write, this.style.eol)
        )
      }
      this.keepCommentsOfEmpty(node)
      const quote = text[node.contentStart]
      const keepsQuotes = typeof value === 'string' && (quote === '"' || quote === "'")
      const anchor = node.anchor === undefined ? '' : `&${node.anchor} `
      return anchor + (keepsQuotes ? quoted(value, quote) : this.newInline(value, inFlow))
    })
  }

  /** Between empty brackets, a comment belongs to no value that could go with it. */
  private keepCommentsOfEmpty({ type, entries, text, contentStart, end }: Node): void {
    if ((type !== 'map' && type !== 'list') || entries.length > 0) return
    this.displaced.push(...(text.slice(contentStart, end).match(/#[^\r\n]*/g) ?? []))
  }

  private flowSlot({ key, value, origin }: Slot, place?: Entry): string {
    if (origin && origin === place && (typeof key === 'number' || key === origin.key)) {
      const { node, start, keyEnd, indicatorEnd } = origin
      const inline = this.inline(node, value, true)
      const lacksValue =
        typeof key === 'string' && node.start === indicatorEnd && inline !== node.text.slice(node.start, node.end)
      return node.text.slice(start, node.start) + (lacksValue ? (keyEnd === indicatorEnd ? ': ' : ' ') : '') + inline
    }
    if (origin && origin !== place) this.displaced.push(...commentsOf(origin))
    return this.flowPair(key, value, origin?.node)
  }

  private flowPair(key: Key, value: Value, like: Node | undefined): string {
    return (typeof key === 'number' ? '' : `${this.scalar(key, true)}: `) + this.newInline(value, true, like)
  }

  /** `like` is text that held a similar value. Its scalars keep their spelling, such as `0644`. */
  private newInline(value: Value, inFlow: boolean, like?: Node): string {
    const model = like?.target ?? like
    if (!isCollection(value)) {
      const spelling = model?.type === 'scalar' && same(model.value, value) && typeof value !== 'string'
      const written = spelling ? model.text.slice(model.contentStart, model.end) : ''
      return /^[\w.+~-]+$/.test(written) && !this.style.json ? written : this.scalar(value, inFlow)
    }
    const items = entriesOf(value).map(([key, child]) => {
      const origin = originOf(value, key, model)
      const isMovedIn = origin !== undefined && isForeign(origin, model)
      if (isMovedIn) this.displaced.push(...commentsOf(origin))
      return this.flowPair(key, child, origin?.node)
    })
    if (Array.isArray(value)) return `[${items.join(', ')}]`
    return items.length === 0 ? '{}' : `{ ${items.join(', ')} }`
  }

  /** What follows a new entry's `:` or `-`. */
  private newValue(key: Key, value: Value, column: number, like: Node | undefined, comment: string): string {
    const { eol, indent, listIndent } = this.style
    if (typeof value === 'string' && fitsLiteralBlock(value)) {
      const lines = reindent(`${value.replace(/\n$/, '')}\n`, column + (typeof key === 'number' ? 2 : indent))
      return ` |${value.endsWith('\n') ? '' : '-'}${comment}${eol}${lines.replaceAll('\n', eol)}`
    }
    if (!isFilled(value)) return ` ${this.newInline(value, false, like)}${comment}${eol}`
    if (typeof key === 'string') {
      return comment + eol + this.newLines(value, column + (Array.isArray(value) ? listIndent : indent), like)
    }
    const lines = this.newLines(value, column + 2, like)
    return comment ? comment + eol + lines : ` ${lines.trimStart()}`
  }

  private newLines(value: Collection, column: number, like?: Node): string {
    const model = like?.target ?? like
    const write = ([key, child]: [Key, Value]): string => {
      const origin = originOf(value, key, model)
      if (!origin || isForeign(origin, model)) return this.slotLines({ key, value: child, origin }, column)
      return ' '.repeat(column) + this.indicator(key) + this.newValue(key, child, column, origin.node, '')
    }
    return entriesOf(value).map(write).join('')
  }

  private indicator(key: Key): string {
    return typeof key === 'number' ? '-' : `${this.scalar(key, false)}:`
  }

  private scalar(value: Exclude<Value, object>, inFlow: boolean): string {
    return this.style.json && typeof value === 'string'
      ? quoted(value, '"')
      : scalarText(value, this.style.quote, inFlow)
  }

  private takeDisplaced(column: number): string {
    return this.displaced
      .splice(0)
      .map((comment) => ' '.repeat(column) + comment + this.style.eol)
      .join('')
  }
}
