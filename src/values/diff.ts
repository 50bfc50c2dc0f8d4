import { structuredPatch, type StructuredPatchHunk } from 'diff'
import { printable } from '../errors-and-logs/wording.js'
import { MaskableText } from './mask-text.js'
import { KnownSecrets } from './secrets.js'
import type { FileChange, Store } from './store.js'

const NOTHING = Buffer.alloc(0)
// The search for a shortest diff is quadratic in the changed lines. Past this many, the file is shown as replaced.
const MAX_CHANGED_LINES = 10_000

/** The changes in git's unified format, with secrets masked. */
export function unifiedDiff(changes: FileChange[], store?: Store): string {
  const deleted = new Map(changes.filter(({ after }) => !after).map((change) => [change.path, change.before]))
  const isRename = ({ before, movedFrom }: FileChange): boolean => !before && deleted.has(movedFrom ?? '')
  const renamed = new Set(changes.filter(isRename).map(({ movedFrom }) => movedFrom))

  const files = changes
    .filter(({ path }) => !renamed.has(path))
    .map((change) => {
      const from = isRename(change) ? (change.movedFrom ?? '') : change.path
      const before = change.before ?? deleted.get(from)
      const isSecret = Boolean(change.secret ?? change.encrypt) || (before !== undefined && store?.isEncrypted(from))
      const [oldText, newText] = [
        MaskableText.of(from, before ?? NOTHING, isSecret),
        MaskableText.of(change.path, change.after ?? NOTHING, isSecret),
      ]
      return { from, to: change.path, before, after: change.after, oldText, newText }
    })
  const secrets = store?.secrets ?? new KnownSecrets()
  for (const { oldText, newText } of files) for (const text of [oldText, newText]) text?.reportSecrets(secrets)

  const lines = files.flatMap(({ from, to, before, after, oldText, newText }) => {
    const header = [`diff --git ${quote(`a/${from}`)} ${quote(`b/${to}`)}`]
    if (!before) header.push('new file mode 100644')
    if (!after) header.push('deleted file mode 100644')
    if (from !== to) header.push(`rename from ${quote(from)}`, `rename to ${quote(to)}`)
    if ((before ?? NOTHING).equals(after ?? NOTHING)) return header
    const [oldName, newName] = [before ? quote(`a/${from}`) : '/dev/null', after ? quote(`b/${to}`) : '/dev/null']
    if (!oldText || !newText) return [...header, `Binary files ${oldName} and ${newName} differ`]
    const [oldLines, newLines] = [oldText.lines(secrets), newText.lines(secrets)]
    const hunks = hunksOf(oldText.text, newText.text).flatMap((hunk) => show(hunk, oldLines, newLines))
    return [...header, `--- ${oldName}`, `+++ ${newName}`, ...hunks]
  })
  return lines.map((line) => `${line.replace(/[^\r]+|\r(?!$)/g, printable)}\n`).join('')
}

function quote(path: string): string {
  return /["\\\p{Cc}]/u.test(path) ? JSON.stringify(path) : path
}

function hunksOf(before: string, after: string): StructuredPatchHunk[] {
  const between = (oldText: string, newText: string, maxEditLength: number): StructuredPatchHunk[] | undefined =>
    structuredPatch('', '', oldText, newText, '', '', { context: 3, maxEditLength })?.hunks
  const shortest = between(before, after, MAX_CHANGED_LINES)
  if (shortest) return shortest
  const [removed] = between(before, '', Infinity) ?? []
  const [added] = between('', after, Infinity) ?? []
  const lines = [...(removed?.lines ?? []), ...(added?.lines ?? [])]
  return [{ oldStart: 1, oldLines: removed?.oldLines ?? 0, newStart: 1, newLines: added?.newLines ?? 0, lines }]
}

/** The hunk was found in the real text. Its lines are printed from the masked one. */
function show(hunk: StructuredPatchHunk, oldLines: string[], newLines: string[]): string[] {
  const range = (start: number, length: number): string => `${length === 0 ? start - 1 : start},${length}`
  let [oldIndex, newIndex] = [hunk.oldStart - 1, hunk.newStart - 1]
  const lines = hunk.lines.map((line) => {
    const sign = line.charAt(0)
    if (sign === '\\') return line
    const oldLine = sign === '+' ? undefined : oldLines[oldIndex++]
    const newLine = sign === '-' ? undefined : newLines[newIndex++]
    return sign + (newLine ?? oldLine ?? '')
  })
  return [`@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`, ...lines]
}
