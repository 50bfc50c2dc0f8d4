import {
  CHOMPING_MODE,
  COLLECTION_STYLE,
  type Event,
  EVENT_ID,
  type MappingEvent,
  SCALAR_STYLE,
  type ScalarEvent,
  type SequenceEvent,
} from 'js-yaml'
import { isBlankLine, lineEnd, skipTrivia } from './lines.js'

/** Thrown where the text needs the full parser. One object serves, since its stack is never shown. */
export const NEEDS_FULL_PARSER = new Error('The text needs the full parser')

export const MAX_QUICK_DEPTH = 40
export const POP: Event = { type: EVENT_ID.POP }
const NO_PLAIN_START = /[#&*!|>'"%@`,[\]{}?:]|-[\s,[\]{}]/y
const BLOCK_HEADER = /[|>][-+]?(?: +#.*| *)\r?\n/y
const SIMPLE_ESCAPE = /["\\/nrt]|u[\da-fA-F]{4}/y
const [LF, CR, SPACE, HASH, DASH, COLON] = [10, 13, 32, 35, 45, 58]

function matches(pattern: RegExp, text: string, at: number): boolean {
  pattern.lastIndex = at
  return pattern.test(text)
}

function isSpace(code: number): boolean {
  return code === SPACE || code === LF || code === CR
}

function scalar(valueStart: number, valueEnd: number, style: ScalarEvent['style'], fast: boolean): ScalarEvent {
  return {
    type: EVENT_ID.SCALAR,
    valueStart,
    valueEnd,
    anchorStart: -1,
    anchorEnd: -1,
    tagStart: -1,
    tagEnd: -1,
    style,
    chomping: CHOMPING_MODE.CLIP,
    indent: -1,
    fast,
  }
}

export function collection(isList: boolean, start: number, style: MappingEvent['style']): MappingEvent | SequenceEvent {
  const type = isList ? EVENT_ID.SEQUENCE : EVENT_ID.MAPPING
  return { type, start, anchorStart: -1, anchorEnd: -1, tagStart: -1, tagEnd: -1, style }
}

export const EMPTY = scalar(-1, -1, SCALAR_STYLE.PLAIN, false)

/** Reads keys and values for `quickEvents`. */
export class QuickReader {
  at = 0
  private line = 0

  constructor(private readonly text: string) {
    this.toContent(0)
  }

  get column(): number {
    return this.at - this.line
  }

  get isAtDash(): boolean {
    return this.text.charCodeAt(this.at) === DASH && isSpace(this.text.charCodeAt(this.at + 1))
  }

  /** From a point after which the line may hold only a comment. */
  nextLine(from: number): void {
    const at = this.pastSpaces(from)
    if (!this.endsLine(at)) throw NEEDS_FULL_PARSER
    this.toContent(at)
  }

  /** Steps over a `:` or `-`, and tells whether more follows on its line. */
  pastIndicator(): boolean {
    this.at = this.pastSpaces(this.at + 1)
    if (!this.endsLine(this.at)) return true
    this.toContent(this.at)
    return false
  }

  /** Stops at the colon, or where it started if this is no key. */
  key(): ScalarEvent | undefined {
    const { at, text } = this
    const key = this.scalar(false)
    if (key && text.charCodeAt(this.at) === COLON && isSpace(text.charCodeAt(this.at + 1))) return key
    this.at = at
    return undefined
  }

  /** A value that is no block map or list, under a key or dash at the column `parent`. */
  value(parent: number): Event[] {
    if (matches(BLOCK_HEADER, this.text, this.at)) return [this.blockScalar(parent)]
    const event = this.scalar(false)
    if (event?.style === SCALAR_STYLE.PLAIN) return [this.continued(event, parent)]
    const events = event ? [event] : this.bracketed([], 0)
    this.nextLine(this.at)
    return events
  }

  private continued(event: ScalarEvent, parent: number): ScalarEvent {
    for (;;) {
      const end = this.at
      this.nextLine(end)
      if (this.column <= parent || this.at >= this.text.length) return event
      if (this.text.slice(end, this.at).includes('#')) throw NEEDS_FULL_PARSER
      event.valueEnd = this.at = this.endOfPlain(false)
      event.fast = false
    }
  }

  private blockScalar(parent: number): ScalarEvent {
    const { text, at } = this
    const start = lineEnd(text, at)
    const indent = this.pastSpaces(start) - start
    if (indent <= parent || isBlankLine(text, start)) throw NEEDS_FULL_PARSER
    let end = start
    while (end < text.length && (this.pastSpaces(end) - end >= indent || isBlankLine(text, end)))
      end = lineEnd(text, end)
    this.toContent(end)
    const style = text[at] === '|' ? SCALAR_STYLE.LITERAL_BLOCK : SCALAR_STYLE.FOLDED_BLOCK
    const { STRIP, KEEP, CLIP } = CHOMPING_MODE
    const event = scalar(start, end, style, false)
    event.chomping = text[at + 1] === '-' ? STRIP : text[at + 1] === '+' ? KEEP : CLIP
    event.indent = indent
    return event
  }

  /** A `[…]` or `{…}` on one line. */
  private bracketed(events: Event[], depth: number): Event[] {
    const { text } = this
    const isList = text[this.at] === '['
    if ((!isList && text[this.at] !== '{') || depth > MAX_QUICK_DEPTH) throw NEEDS_FULL_PARSER
    events.push(collection(isList, this.at, COLLECTION_STYLE.FLOW))
    this.at = this.pastSpaces(this.at + 1)
    while (text[this.at] !== (isList ? ']' : '}')) {
      if (!isList) {
        const key = this.scalar(true)
        if (!key || !text.startsWith(': ', this.at)) throw NEEDS_FULL_PARSER
        events.push(key)
        this.at = this.pastSpaces(this.at + 1)
      }
      const value = this.scalar(true)
      if (value) events.push(value)
      else this.bracketed(events, depth + 1)
      this.at = this.pastSpaces(this.at)
      if (text[this.at] === ',') this.at = this.pastSpaces(this.at + 1)
      else if (text[this.at] !== (isList ? ']' : '}')) throw NEEDS_FULL_PARSER
    }
    this.at++
    events.push(POP)
    return events
  }

  /** A quoted scalar on one line, or the first line of a plain one. */
  private scalar(inFlow: boolean): ScalarEvent | undefined {
    const { text, at: start } = this
    const quote = text[start]
    if (quote !== '"' && quote !== "'") {
      if (matches(NO_PLAIN_START, text, start) || isSpace(text.charCodeAt(start))) return undefined
      return scalar(start, (this.at = this.endOfPlain(inFlow)), SCALAR_STYLE.PLAIN, true)
    }
    let isLiteral = true
    for (let at = start + 1; text.charCodeAt(at) !== LF; at++) {
      if (quote === '"' ? text[at] === '\\' : text.startsWith("''", at)) {
        if (!matches(SIMPLE_ESCAPE, text, ++at) && quote === '"') break
        isLiteral = false
      } else if (text[at] === quote) {
        this.at = at + 1
        return scalar(start + 1, at, quote === '"' ? SCALAR_STYLE.DOUBLE_QUOTED : SCALAR_STYLE.SINGLE_QUOTED, isLiteral)
      }
    }
    throw NEEDS_FULL_PARSER
  }

  private endOfPlain(inFlow: boolean): number {
    const { text } = this
    let end = this.at
    for (let at = end; ; at++) {
      const code = text.charCodeAt(at)
      if (code === SPACE) continue
      if (code === LF || code === CR || (code === HASH && at > end)) return end
      if (code === COLON && isSpace(text.charCodeAt(at + 1))) return end
      if (inFlow && ',[]{}'.includes(text.charAt(at))) {
        if (text.charCodeAt(at - 1) === COLON) throw NEEDS_FULL_PARSER
        return end
      }
      end = at + 1
    }
  }

  private pastSpaces(from: number): number {
    let at = from
    while (this.text.charCodeAt(at) === SPACE) at++
    return at
  }

  private endsLine(at: number): boolean {
    const code = this.text.charCodeAt(at)
    return code === LF || code === CR || (code === HASH && this.text.charCodeAt(at - 1) === SPACE)
  }

  private toContent(from: number): void {
    this.line = this.at = skipTrivia(this.text, from)
    while (this.text.charCodeAt(this.line - 1) === SPACE) this.line--
  }
}
