import { lineEnd, skipTrivia } from './lines.js'
import type { Arrangement, Slot } from './slots.js'
import type { Entry, Node } from './syntax.js'

interface Item {
  before: string
  text: string
  /** What stands between the item and its comma. */
  gap: string
  /** The rest of the line, for an item that has its lines to itself. */
  after: string
}

/** Rewrites a `{…}` or `[…]` from bracket to bracket, and keeps its spacing, commas and comments. */
export function editFlow(
  node: Node,
  arrangement: Arrangement,
  write: (slot: Slot, place?: Entry) => string,
  eol: string,
): string {
  const { text } = node
  const items: Item[] = []
  let position = node.contentStart + 1
  // Text that deleted entries left behind, such as the comment lines above them.
  let pending = ''
  let afterDeleted = false
  let hasFinalComma = false

  for (const [index, entry] of node.entries.entries()) {
    const comma = skipTrivia(text, entry.end)
    hasFinalComma = text[comma] === ','
    const end = hasFinalComma ? comma + 1 : entry.end
    const before = text.slice(position, entry.start)
    const indent = indentOf(before, text[position - 1] === '\n')
    const ownsLines = indent !== undefined && /^[ \t]*(#.*)?\r?\n$/.test(text.slice(end, lineEnd(text, end)))
    position = ownsLines ? lineEnd(text, end) : end

    const slots = [...(index === 0 ? arrangement.leading : []), ...arrangement.inPlaceOf(entry)]
    const place = slots.find((slot) => slot.origin === entry) ?? slots[0]
    // On a shared line, the next entry takes over the spacing of a deleted one.
    const spacing = afterDeleted && !before.includes('\n') ? pending : pending.replace(/[ \t]+$/, '') + before
    afterDeleted = slots.length === 0 && !ownsLines
    pending = slots.length > 0 ? '' : ownsLines ? spacing.slice(0, spacing.length - indent.length) : spacing
    for (const slot of slots) {
      items.push({
        before: slot === slots[0] ? spacing : ownsLines ? indent : ' ',
        text: write(slot, slot === place ? entry : undefined),
        gap: slot === place && hasFinalComma ? text.slice(entry.end, comma) : '',
        after: !ownsLines ? '' : slot === place ? text.slice(end, position) : eol,
      })
    }
  }

  const body = items.map(({ before, text: item, gap, after }, index) => {
    const hasComma = index < items.length - 1 || hasFinalComma
    return before + item + gap + (hasComma ? ',' : '') + after
  })
  const closing = text.slice(position, node.end)
  const leftover = pending.includes('\n') ? pending : ''
  const inner = body.join('') + leftover + closing
  return text.charAt(node.contentStart) + (/^\s*[\]}]$/.test(inner) ? inner.trim() : inner)
}

/** The indent at the end of `before`, if an entry that follows it starts its line. */
function indentOf(before: string, startsLine: boolean): string | undefined {
  const lastBreak = before.lastIndexOf('\n')
  return lastBreak === -1 && !startsLine ? undefined : before.slice(lastBreak + 1)
}
