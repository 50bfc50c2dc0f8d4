// Offsets into a normalized text, in which every line ends in "\n".

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1
}

/** Just past the line end that follows `offset`. */
export function lineEnd(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1 || text.length
}

/** Past white space and comments. */
export function skipTrivia(text: string, from: number): number {
  let at = from
  for (;;) {
    const character = text[at]
    if (character === '#') at = lineEnd(text, at)
    else if (character === ' ' || character === '\n' || character === '\r' || character === '\t') at++
    else return at
  }
}

// These speak of the file, so they stay when the key under them moves.
const FILE_HEADER = /yaml-language-server|yamllint|SPDX-|copyright/i

/** The start of the comment lines that sit right above `line`. */
export function commentsAbove(text: string, line: number, floor: number): number {
  let start = line
  while (start > floor) {
    const previous = lineStart(text, start - 1)
    const content = text.slice(previous, start)
    if (!/^[ \t]*#/.test(content)) break
    if (floor === 0 && FILE_HEADER.test(content)) return line
    start = previous
  }
  return start
}

/** Extends an entry over the comments after it that are indented under it. */
export function endOfEntry(text: string, lastLineEnd: number, column: number): number {
  let end = lastLineEnd
  for (let line = end; line < text.length; line = lineEnd(text, line)) {
    let first = line
    while (text[first] === ' ' || text[first] === '\t' || text[first] === '\r') first++
    if (text[first] === '\n') continue
    if (text[first] !== '#' || first - line <= column) break
    end = lineEnd(text, line)
  }
  return end
}

/** Moves the end of a block scalar back over the empty lines that are not its content. */
export function trimBlankLines(text: string, end: number, indent: number): number {
  for (let at = end; ;) {
    const previous = lineStart(text, at - 1)
    const spaces = /^( *)\r?\n$/.exec(text.slice(previous, at))?.[1]
    if (spaces === undefined || (indent >= 0 && spaces.length > indent)) return at
    at = previous
  }
}

/** Empty lines get no indent. The renderer's NUL marker may stand before a line's own. */
export function reindent(lines: string, by: number): string {
  if (by >= 0) return lines.replace(/(?<=^|[\n\0])(?=[^\r\n\0])/g, ' '.repeat(by))
  return lines.replace(new RegExp(`(?<=^|[\\n\\0]) {1,${-by}}`, 'g'), '')
}
