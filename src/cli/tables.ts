import Table from 'cli-table3'
import wrapAnsi from 'wrap-ansi'
import { ANNOTATION_LIMIT } from '../annotations/measure.js'
import { printable } from '../messages/wording.js'
import { colorsFor } from './terminal.js'

const BAR_WIDTH = 10
const GAP = 2
const NARROWEST_COLUMN = 8
const BORDERS =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle'
// The library's layout takes quadratic time in the rows of one table.
const ROWS_PER_TABLE = 100

export const colors = colorsFor(process.stdout)

/** Text that may be coloured. Anything else is escaped before it is shown. */
export interface Styled {
  text: string
  paint: (text: string) => string
}
export type Cell = string | Styled

/** In a pipe or a log, nothing is wrapped. */
function width(): number {
  return (process.stdout.isTTY ? process.stdout.columns : Number(process.env.COLUMNS)) || Infinity
}

export function paragraph(text: string, indent = 0): string {
  const wrapped =
    width() === Infinity ? printable(text) : wrapAnsi(printable(text), width() - indent, { hard: true, trim: true })
  return wrapped.replace(/^/gm, ' '.repeat(indent))
}

export function table(head: string[], rows: Cell[][]): string | false {
  if (rows.length === 0) return false
  const cells = [head.map((text) => ({ text, paint: colors.bold })), ...rows].map((row) =>
    row.map((cell) =>
      typeof cell === 'string' ? { text: printable(cell), paint: String } : { ...cell, text: printable(cell.text) },
    ),
  )
  const widths = head.map((_, column) =>
    cells.reduce(
      (widest, row) => Math.max(widest, ...(row[column]?.text ?? '').split('\n').map(({ length }) => length)),
      0,
    ),
  )
  for (let excess = widths.reduce((sum, each) => sum + each + GAP, -GAP) - width(); excess > 0; excess--) {
    const widest = Math.max(...widths)
    if (widest > NARROWEST_COLUMN) widths[widths.indexOf(widest)] = widest - 1
  }

  const parts: string[] = []
  for (let start = 0; start < cells.length; start += ROWS_PER_TABLE) {
    const part = new Table({
      chars: Object.fromEntries(BORDERS.split(' ').map((name) => [name, ''])),
      style: { head: [], border: [], 'padding-left': 0, 'padding-right': GAP },
      colWidths: widths.map((each) => each + GAP),
    })
    for (const row of cells.slice(start, start + ROWS_PER_TABLE)) {
      part.push(
        row.map(({ text, paint }, column) => paint(wrapAnsi(text, widths[column] ?? 1, { hard: true, trim: false }))),
      )
    }
    parts.push(part.toString().replace(/ +$/gm, ''))
  }
  return parts.join('\n')
}

/** The room that is left, as a bar that empties as the annotations grow. */
export function headroomBar(headroomBytes: number): Styled {
  const share = Math.max(headroomBytes, 0) / ANNOTATION_LIMIT
  const filled = Math.ceil(share * BAR_WIDTH)
  const paint = share < 0.1 ? colors.red : share < 0.4 ? colors.yellow : colors.green
  return { text: `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ${headroomBytes}`, paint }
}

export function verdict(word: string): Styled {
  const isBad = ['failed', 'blocked', 'too-long'].includes(word)
  const isGood = ['applied', 'stripped', 'restored', 'patched', 'enabled', 'fits'].includes(word)
  return { text: word, paint: isBad ? colors.red : isGood ? colors.green : colors.yellow }
}
