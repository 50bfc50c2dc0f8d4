import { type Event, parseEvents, YAMLException } from 'js-yaml'
import sortedIndex from 'lodash/sortedIndex.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { lineEnd, lineStart } from './lines.js'

export const MAX_DEPTH = 100
const PADDING = ' '.repeat(128)
const MAX_REPARSED_CHARACTERS = 64_000_000
const OFFSETS = ['start', 'valueStart', 'valueEnd', 'anchorStart', 'anchorEnd', 'tagStart', 'tagEnd'] as const
// What pasting or merging leaves in a file. The parser trips over these, but says nothing that points to them.
const STRAY_TEXT = [
  [/^<{7} /m, 'a merge conflict. Resolve it.'],
  [/^```/m, 'a Markdown code fence. Remove both of its lines.'],
  [/(?:^ *-?|:)\u00a0/m, 'a no-break space (U+00A0). Type a plain space in its place.'],
] as const

export function lineAt(text: string, offset: number): number {
  let line = 1
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line++
  return line
}

/** Never quotes the file: the line may hold a secret. */
export function yamlFault(name: string, text: string, offset: number, fault: string): Refusal {
  return new Refusal(`${name}:${lineAt(text, offset)}: ${fault}`, 'bad-yaml')
}

/**
 * Helm and kubectl accept a closing bracket, or the rest of a quoted string, at any indent; the YAML standard does
 * not. Such lines are indented for the parser alone, and the events point into the text as it was given.
 */
export function eventsOf(text: string, name: string): Event[] {
  let paddedLines: number[] = []
  for (let attempt = 1; ; attempt++) {
    const paddingStarts = paddedLines.map((start, index) => start + index * PADDING.length)
    const unpad = (offset: number): number => {
      const before = sortedIndex(paddingStarts, offset)
      return Math.max(offset - before * PADDING.length, paddedLines[before - 1] ?? -1)
    }
    try {
      if (paddedLines.length === 0) return parseEvents(text, { maxDepth: MAX_DEPTH })
      const padded = [0, ...paddedLines].map((start, index) => text.slice(start, paddedLines[index])).join(PADDING)
      return parseEvents(padded, { maxDepth: MAX_DEPTH }).map((event) => withOffsets(event, unpad))
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error
      const offset = unpad(error.mark?.position ?? 0)
      const line = lineStart(text, offset)
      const mayRetry = !paddedLines.includes(line) && attempt * text.length < MAX_REPARSED_CHARACTERS
      if (error.reason !== 'deficient indentation' || !mayRetry || line >= text.length) {
        throw strayTextFault(name, text, line) ?? yamlFault(name, text, offset, explain(error.reason))
      }
      paddedLines = [...new Set([...paddedLines, line, ...(attempt === 1 ? closingLines(text) : [])])]
      paddedLines.sort((left, right) => left - right)
    }
  }
}

/** All of them at once, so that a file with thousands is not parsed once for each. */
function closingLines(text: string): number[] {
  return [...text.matchAll(/^ *[\]}]/gm)]
    .map((match) => match.index)
    .filter((start) => !/[|>][-+]?\s*$/.test(text.slice(Math.max(0, start - 16), start)))
}

function withOffsets(event: Event, move: (offset: number) => number): Event {
  const fields = event as Partial<Record<(typeof OFFSETS)[number], number>>
  for (const field of OFFSETS) {
    const offset = fields[field]
    if (offset !== undefined) fields[field] = move(offset)
  }
  return event
}

/** Looks on the line where the parser stopped, and on the one before. */
function strayTextFault(name: string, text: string, line: number): Refusal | undefined {
  const start = lineStart(text, text.slice(0, line).trimEnd().length)
  const lines = text.slice(start, lineEnd(text, line))
  for (const [pattern, fault] of STRAY_TEXT) {
    const at = lines.search(pattern)
    if (at !== -1) return yamlFault(name, text, start + at, `not valid YAML: ${fault}`)
  }
  return undefined
}

function explain(reason: string): string {
  if (reason.includes('maxDepth')) return `nested deeper than the limit of ${MAX_DEPTH} levels. Flatten it.`
  if (reason.includes('tag')) return 'not valid YAML: a malformed tag. Quote a value that starts with "!".'
  if (reason === 'deficient indentation') return 'not valid YAML: a bracket or quote is not closed. Close it.'
  return `not valid YAML: ${reason}. Correct the file and run again.`
}
