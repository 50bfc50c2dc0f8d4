import { type Event, parseEvents, YAMLException } from 'js-yaml'
import sortedIndex from 'lodash/sortedIndex.js'
import { Refusal } from '../messages/refusal.js'

export const MAX_DEPTH = 100
const PADDING = ' '.repeat(128)
const MAX_REPARSED_CHARACTERS = 64_000_000
const OFFSETS = ['start', 'valueStart', 'valueEnd', 'anchorStart', 'anchorEnd', 'tagStart', 'tagEnd'] as const

export function lineAt(text: string, offset: number): number {
  let line = 1
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line++
  return line
}

/** Never quotes the file: the line may hold a secret. */
export function yamlFault(name: string, text: string, offset: number, fault: string): Refusal {
  return new Refusal(`${name}:${lineAt(text, offset)}: ${fault}`)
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
      const line = text.lastIndexOf('\n', offset - 1) + 1
      const mayRetry = !paddedLines.includes(line) && attempt * text.length < MAX_REPARSED_CHARACTERS
      if (error.reason !== 'deficient indentation' || !mayRetry || line >= text.length) {
        throw yamlFault(name, text, offset, explain(error.reason))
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

function explain(reason: string): string {
  if (reason.includes('maxDepth')) return `nested deeper than the limit of ${MAX_DEPTH} levels. Flatten it.`
  if (reason.includes('tag')) return 'not valid YAML: a malformed tag. Quote a value that starts with "!".'
  if (reason === 'deficient indentation') return 'not valid YAML: a bracket or quote is not closed. Close it.'
  return `not valid YAML: ${reason}. Correct the file and run again.`
}
