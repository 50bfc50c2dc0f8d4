import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { YamlDocument } from '../../src/yaml/document.js'
import { folderWith, writeFiles } from '../support/folders.js'
import { describeWith, helmBin } from '../support/needs.js'
import { deleting, type Edit, moving, setting } from './editing.js'
import { Chart, chartChoices } from './generated-chart.js'
import { generatedYaml } from './generated-yaml.js'
import { apply, clone, operations } from './random-edits.js'

/** Checks that Helm reads each document's text as its value. A chart's `fromYaml` is what reads `--values` too. */
function expectHelmToAgree(documents: YamlDocument[]) {
  const chart = folderWith()
  writeFiles(chart, {
    'Chart.yaml': 'apiVersion: v2\nname: reader\nversion: 1.0.0\n',
    'templates/read.yaml': `{{ range until ${documents.length} }}\nv{{ . }}: {{ $.Files.Get (print "texts/" .) | fromYaml | toJson }}{{ end }}`,
    // Without a last line end, Helm also drops that of a last "|" scalar.
    ...Object.fromEntries(
      documents.map((document, index) => [`texts/${index}`, document.text().replace(/(?<!\n)$/, '\n')]),
    ),
  })
  const env = { KUBECONFIG: join(chart, 'no-cluster'), HOME: chart }
  const output = execFileSync(join(helmBin, 'helm'), ['template', chart], { encoding: 'utf8', env })
  const read = [...output.matchAll(/^v\d+: (.*)/gm)].map(([, json]) => JSON.parse(json))

  const asJson = (value: unknown) =>
    JSON.stringify(value, (_, each) => (typeof each === 'bigint' ? Number(each) : each))
  expect(read).toEqual(documents.map(({ value }) => JSON.parse(asJson(value))))
}

const open = (text: string) => new YamlDocument('values.yaml', text, { dialect: 'helm' })

describeWith('real Helm', { tools: ['helm'] }, () => {
  test('reads merges and keys as we do, before and after an edit', () => {
    const text = `d: &d {a: 1, b: 1, on: 1}
e: &e {a: 3, c: 3}
overridden: {a: 2, <<: *d}
block:
  a: 2
  <<: *d
two:
  <<: *d
  <<: *e
list: {<<: [*d, *e]}
alias: *d
keys: {y: 1, 0644: 2, 1.10: 3, 1e6: 4, 0x10: 5, 3.14159265358979: 6, 'on': 7}
tab: [1,\t2]
`
    const edits: Edit[] = ['d', 'e', 'overridden', 'block', 'two', 'list', 'alias'].flatMap((key) => [
      setting(`${key}.a`, 9),
      setting(`${key}.z`, 9),
      deleting(`${key}.a`),
      deleting(`${key}.b`),
      moving(`${key}.a`, `${key}.c`),
      moving(key, 'moved.here'),
    ])

    expectHelmToAgree(
      [() => {}, ...edits].map((edit: Edit) => {
        const document = open(text)
        edit(document)
        return document
      }),
    )
  })

  test('reads a sample of generated edits as we do', () => {
    const sample = { seed: 72, numRuns: 150 }
    const forms = fc
      .sample(fc.tuple(generatedYaml, fc.array(operations, { maxLength: 4 })), sample)
      .map(([{ text }, edits]) => {
        const document = open(text)
        const data = clone(document.value)
        for (const edit of edits) apply(data, document, edit)
        return document
      })
    const charts = fc.sample(chartChoices, sample).map((choices) => {
      const chart = new Chart([...choices])
      const document = open(chart.text)
      for (let count = 0; count < 3; count++) chart.edit(document)
      return document
    })

    expectHelmToAgree([...forms, ...charts])
  })
})
