import { expect, test } from '@jest/globals'
import { dump, load } from 'js-yaml'
import mapValues from 'lodash/mapValues.js'
import { createHarness } from '../../src/testing/index.js'
import { filesIn } from '../support/folders.js'

const FORMS: Record<string, (text: string) => string> = {
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  'CR alone': (text) => text.replaceAll('\n', '\r'),
  'a BOM': (text) => `\ufeff${text}`,
  'no final newline': (text) => text.trimEnd(),
  'document markers': (text) => `%YAML 1.1\n---\n${text}...\n`,
  'a trailing separator': (text) => `${text}---\n`,
  'comments and blank lines': (text) => `# head\n\n${text.replaceAll('\n', ' # note\n\n')}`,
  'trailing spaces': (text) => text.replaceAll('\n', '  \n'),
  'an odd indent': (text) => dump(load(text), { indent: 3 }),
  'an indented document': (text) => text.replace(/^(?=.)/gm, '  '),
  'a quoted version': (text) => text.replace(/(specVersion|version): (\d+)/g, '$1: "$2"'),
  'quoted keys': (text) => text.replace(/^( *)(\w+):/gm, '$1"$2":'),
  anchors: (text) => text.replace(/^spec:$/m, 'spec: &spec').concat(text.includes('spec:') ? 'copy: *spec\n' : ''),
  JSON: (text) => JSON.stringify(load(text), null, '\t'),
  'flow style': (text) => dump(load(text), { flowLevel: 1 }),
}

const files = filesIn('examples/values-at-68')
const registry = filesIn('examples/plain-helm')

test.each(Object.keys(FORMS))('a repo saved with %s migrates like a clean one', async (name) => {
  const clean = await createHarness({ files }).run()

  const saved = await createHarness({ files: mapValues(files, FORMS[name]) }).run()

  expect([saved.values, saved.report.files]).toEqual([clean.values, clean.report.files])
})

test.each(Object.keys(FORMS))(
  'a registry and a plain values.yaml saved with %s migrate like clean ones',
  async (name) => {
    const run = (form: (text: string) => string) =>
      createHarness({
        registry: form(registry['values-changes.yaml']),
        files: {
          'specshift.yaml': form(registry['specshift.yaml']),
          'values.yaml': form(registry['values.yaml'].replace(/yes|0644/g, '1')),
        },
      }).run()

    expect((await run(FORMS[name])).values).toEqual((await run(String)).values)
  },
)

test('the plain Helm example keeps its comments and spelling', async () => {
  const { files } = await createHarness({ changes: 'examples/plain-helm/values-changes.yaml', files: registry }).run()

  expect(files['values.yaml']).toBe(`image:
  repository: example/storefront
  # Pinned until the cache bug is fixed.
  tag: "1.20"
  pullPolicy: IfNotPresent

ingress:
  hosts:
    - shop.example.com
  enabled: yes

configMode: 0644
`)
})
