import assert from 'node:assert/strict'
import { load } from 'js-yaml'
import type { YamlDocument } from '../../src/yaml/document.js'
import { YamlFile } from '../../src/yaml/file.js'

const indented = (text: string) => text.replace(/^(?=.)/gm, '    ')
const inString = (write: (text: string) => string) => ({
  write: (text: string) => `kind: Application # why\nvalues: ${write(text)}`,
  open: (document: YamlDocument) => document.embedded(['values']),
  read: (text: string) => (load(text) as any).values as string,
})

/** The ways in which a file holds a document. Each is written and read here with no help from the editor. */
export const HOLDERS = {
  document: { write: (text: string) => text, open: (document: YamlDocument) => document, read: (text: string) => text },
  literal: inString((text) => `|\n${indented(text)}`),
  folded: inString((text) => `>\n${indented(text.replace(/^\S.*\n(?=\n*\S)/gm, '$&\n'))}`),
  quoted: inString((text) => `${JSON.stringify(text)}\n`),
  wrapped: inString(
    (text) => `${JSON.stringify(text).replace(/\\n(?!")( ?)/g, (_, space) => `\\n\\\n  ${space && '\\ '}`)}\n`,
  ),
}

/** Edits a text as the second document of a file, and checks that all around it keeps its bytes. */
export function editHeld(
  text: string,
  holder: keyof typeof HOLDERS,
  eol: string,
  edit: (document: YamlDocument) => void,
) {
  const { write, open, read } = HOLDERS[holder]
  const [before, after] = ['# first\na:   0644\n---\n', '--- # last\n\nz: [ 1 ]'].map((part) =>
    part.replaceAll('\n', eol),
  )
  const file = new YamlFile('a.yaml', before + write(text).replaceAll('\n', eol) + after, { dialect: 'helm' })
  edit(open(file.documents[1]))
  const result = file.text()
  const held = result.slice(before.length, -after.length)
  assert.equal(before + held + after, result)
  if (holder !== 'document') assert.equal(held.slice(0, 32), write(text).replaceAll('\n', eol).slice(0, 32))
  if (eol === '\r\n') assert.doesNotMatch(held, /(?<!\r)\n/)
  return read(held)
}
