import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { YamlDocument } from '../../src/yaml/document.js'
import { parseYaml } from '../../src/yaml/read.js'
import { generatedYaml, KEYS, type Path } from './generated-yaml.js'

// Shrinking a failure of this size takes minutes.
const options = { seed: Number(process.env.SEED ?? 72), numRuns: Number(process.env.RUNS ?? 1500), endOnFailure: true }

const clone = (value: any): any =>
  Array.isArray(value)
    ? value.map(clone)
    : isCollection(value)
      ? Object.fromEntries(Object.entries(value).map(([key, child]) => [key, clone(child)]))
      : value
const isCollection = (value: any) => typeof value === 'object' && value !== null
const at = (root: any, path: Path) =>
  path.reduce((value, key) => (isCollection(value) && Object.hasOwn(value, key) ? value[key] : undefined), root)
const startsWith = (path: Path, prefix: Path) => prefix.every((key, index) => path[index] === key)
// Sorted, and spelt out, so that neither key order nor a key named "constructor" matters.
const canonical = (value: any): any =>
  Array.isArray(value)
    ? value.map(canonical)
    : isCollection(value)
      ? {
          map: Object.keys(value)
            .sort()
            .map((key) => [key, canonical(value[key])]),
        }
      : value

function pathsIn(value: any, path: Path = []): Path[] {
  const keys = Array.isArray(value) ? [...value.keys()] : isCollection(value) ? Object.keys(value) : []
  return [path, ...keys.flatMap((key) => pathsIn(value[key], [...path, key]))]
}

const newValues = fc.constantFrom<any>(
  ...[
    'text',
    'yes',
    '0644',
    '',
    ' padded ',
    'a: b',
    'two\nlines\n',
    'no\nend',
    '# hash',
    7,
    1.5,
    true,
    null,
    2n ** 60n,
  ],
  ...[{}, [], ['x', { y: 1 }], { deep: { list: [[1], 'on'], text: 'a\nb\n' } }],
)
const operations = fc.record({
  kind: fc.constantFrom('replace', 'add', 'delete', 'move'),
  source: fc.noBias(fc.nat(999)),
  target: fc.noBias(fc.nat(999)),
  key: fc.constantFrom(...KEYS, 'fresh'),
  value: newValues,
})

/** Applies one operation to plain data and to the document alike, and returns the paths that it touched. */
function apply(data: any, document: YamlDocument, { kind, source, target, key, value }: any): Path[] {
  const pick = (paths: Path[], choice: number) => paths[choice % paths.length]
  const existing = pick(pathsIn(data).slice(1), source)
  const set = (path: Path, piece: any) => {
    at(data, path.slice(0, -1))[path.at(-1)!] = clone(piece.value)
    document.set(path, piece)
  }
  const remove = (path: Path) => {
    const parent = at(data, path.slice(0, -1))
    if (Array.isArray(parent)) parent.splice(path.at(-1) as number, 1)
    else delete parent[path.at(-1)!]
    document.delete(path)
    // The items after it shift, so the whole list counts as touched.
    return Array.isArray(parent) ? path.slice(0, -1) : path
  }
  const place = () => {
    const parent = pick(
      pathsIn(data).filter((path) => isCollection(at(data, path))),
      target,
    )
    return [...parent, Array.isArray(at(data, parent)) ? at(data, parent).length : key]
  }

  if (kind === 'delete' && existing) return [remove(existing)]
  if (kind === 'move' && existing) {
    const piece = document.lift(existing)
    const [from, to] = [remove(existing), place()]
    set(to, piece)
    return [from, to]
  }
  const path = kind === 'replace' && existing ? existing : place()
  set(path, { value: clone(value) })
  return [path]
}

test('generated YAML is read as the value that it was generated from', () => {
  fc.assert(
    fc.property(generatedYaml, ({ text, value }) => {
      expect(canonical(parseYaml(text, 'generated'))).toEqual(canonical(value))
    }),
    options,
  )
})

test('edits give what they give on plain data, and leave untouched lines alone', () => {
  fc.assert(
    fc.property(generatedYaml, fc.array(operations, { minLength: 1, maxLength: 4 }), (generated, edits) => {
      const data = clone(generated.value)
      const document = new YamlDocument('generated', generated.text)
      const touched = edits.flatMap((edit) => apply(data, document, edit))

      const text = document.text()

      expect(canonical(parseYaml(text, 'result'))).toEqual(canonical(data))
      expect(text.startsWith('\ufeff')).toBe(generated.text.startsWith('\ufeff'))
      if (generated.text.includes('\r\n')) expect(text).not.toMatch(/(?<!\r)\n/)
      const lines = text.replace('\ufeff', '').split(/\r?\n/)
      const affected = [...touched, ...generated.referencing]
      let position = 0
      for (const { text: line, path } of generated.lines) {
        // The first key of a list item shares its line with the dash, which its neighbours' edits can move.
        const isNear = (other: Path) => {
          const item = path!.slice(0, path!.findLastIndex((step) => typeof step === 'number') + 1)
          return (
            startsWith(path!, other) || startsWith(other, path!) || (/^\s*- /.test(line) && startsWith(other, item))
          )
        }
        if (!path || line === '' || affected.some(isNear)) continue
        const found = lines.findIndex(
          (candidate, index) => index >= position && candidate.replace(/- /g, '  ') === line.replace(/- /g, '  '),
        )
        expect({ line, isKept: found !== -1 }).toEqual({ line, isKept: true })
        position = found + 1
      }
    }),
    options,
  )
})

test('a move loses no comment', () => {
  fc.assert(
    fc.property(generatedYaml, operations, ({ text, value }, edit) => {
      const document = new YamlDocument('generated', text)
      const comments = (source: string) => source.match(/# note-\d+\./g)?.sort()

      apply(clone(value), document, { ...edit, kind: 'move', key: 'fresh' })

      expect(comments(document.text())).toEqual(comments(text))
    }),
    options,
  )
})
