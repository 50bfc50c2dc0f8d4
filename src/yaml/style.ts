import type { Quote } from './scalars.js'
import { type Node, nodesIn } from './syntax.js'

/** How a file is written, so that new text can follow it. */
export interface Style {
  eol: string
  indent: number
  /** How far a list's dashes stand in from the key above them. */
  listIndent: number
  quote: Quote
  /** The document is one flow collection with quoted keys. */
  json: boolean
}

export const DEFAULT_STYLE: Style = { eol: '\n', indent: 2, listIndent: 2, quote: "'", json: false }

export function styleOf(text: string, root: Node | undefined): Style {
  const indents: { map?: number; list?: number } = {}
  let doubleQuoteLead = 0
  for (const node of root ? nodesIn(root) : []) {
    if (node.type === 'scalar' && text[node.contentStart] === '"') doubleQuoteLead++
    if (node.type === 'scalar' && text[node.contentStart] === "'") doubleQuoteLead--
    if (node.type !== 'map' || !node.block) continue
    for (const { node: child, column } of node.entries) {
      const first = child.block ? child.entries[0] : undefined
      if (first) indents[child.type === 'map' ? 'map' : 'list'] ??= first.column - column
    }
  }
  const indent = indents.map ?? Math.max(indents.list ?? 0, DEFAULT_STYLE.indent)
  const json = root !== undefined && !root.block && text[root.entries[0]?.start ?? -1] === '"'
  return {
    eol: text[text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n',
    indent,
    listIndent: indents.list ?? indent,
    quote: json || doubleQuoteLead > 0 ? '"' : "'",
    json,
  }
}
