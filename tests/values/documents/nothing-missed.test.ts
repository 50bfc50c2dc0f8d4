import { describe, expect, test } from '@jest/globals'
import { json } from '../../support/cli.js'
import { filesIn, folderWith } from '../../support/folders.js'
import { application, ARGO, BASE, FLUX, helmRelease, migrated, registryOf, RENAME, STAMP } from './repos.js'

const OLD = helmRelease('values:\n  old: 1\n')
const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern))
const warningsOf = async (...scenario: Parameters<typeof migrated>) => (await migrated(...scenario)).report.warnings

test('an entry that selects nothing, or finds its root nowhere, is one warning', async () => {
  const registry = registryOf([BASE, { ...FLUX, root: 'spec.value' }], RENAME, RENAME)

  expect(await warningsOf(registry, { 'clusters/a.yaml': OLD })).toEqual(
    matching(
      /^layout.documents\[0\] \(base.yaml\) selects no document/,
      /\[1\] .* 1 document, and none has spec.value\./,
    ),
  )
})

test("a path that lacks its entry's path is a warning", async () => {
  expect(await warningsOf(registryOf([BASE], { deletions: ['old'] }), { 'base.yaml': 'old: 1\n' })).toEqual(
    matching(/^Version 2: old is in no document. Start it with .*: proxy/),
  )
})

describe('Go templates', () => {
  const files = {
    'clusters/a.yaml': OLD,
    'clusters/if.yaml': '{{- if .Values.on }}\na: 1\n{{- end }}\n',
    'clusters/value.yaml': helmRelease('values:\n  old: {{ .Values.old }}\n'),
    'clusters/quoted.yaml.gotmpl': 'old: "{{ .Values.old }}"\n',
    'apps/set.yaml': application('values: |\n  old: {{cluster}}\n'),
  }
  const entries = (exclude: string[]) =>
    [FLUX, ARGO].map((entry) => ({ ...entry, files: ['{clusters,apps}/*'], exclude }))

  test('all are named at once, and the run goes on once they are excluded', async () => {
    await expect(migrated(registryOf(entries([])), files)).rejects.toThrow(
      /by hand.*:\n {2}clusters\/if.yaml\n {2}clusters\/quoted.yaml.gotmpl\n {2}clusters\/value.yaml\n {2}apps\/set.yaml:6 /,
    )

    const { report } = await migrated(registryOf(entries(Object.keys(files).slice(1))), files)

    expect(report.files.map(({ path }) => path)).toEqual(['clusters/a.yaml', 'specshift.yaml'])
  })

  test("a quoted action is text for the chart's tpl, and moves as it is", async () => {
    const result = await migrated(registryOf([BASE]), { 'base.yaml': 'old: "{{ .Release.Name }}"\n' })

    expect(result.files['base.yaml']).toBe('new: "{{ .Release.Name }}"\n')
  })
})

test('a broken file is refused with its line, unless it cannot hold a release of the chart', async () => {
  expect(await warningsOf(registryOf([FLUX]), { 'clusters/a.yaml': OLD, 'clusters/b.yaml': 'a: [' })).toEqual([])
  await expect(migrated(registryOf([FLUX]), { 'clusters/a.yaml': `${OLD}---\nb: 1\nb: 2\n` })).rejects.toThrow(
    /^clusters\/a.yaml:11: .*"exclude"/,
  )
})

test("a chart's name is found behind an escape, and a file in UTF-16 is refused", async () => {
  const run = (content: string | Buffer) => migrated(registryOf([FLUX]), { 'clusters/a.yaml': content })

  expect((await run(OLD.replace('proxy', '"\\x70roxy"'))).files['clusters/a.yaml']).toContain('new: 1')
  await expect(run(Buffer.from(OLD, 'utf16le'))).rejects.toThrow(/clusters\/a.yaml is not UTF-8/)
})

describe('--strict', () => {
  test('with one tree, the command writes nothing and exits 1', async () => {
    const layout = {
      versionFile: 'specshift.yaml',
      versionPath: 'specVersion',
      files: [{ file: 'values.yaml', path: 'proxy' }],
    }
    const registry = JSON.stringify({ layout, changes: [{ version: 2, ...RENAME }] })
    const files = { ...STAMP, 'registry.yaml': registry, 'values.yaml': 'old: 1\nnew: 2\n' }
    const cwd = folderWith(files)

    const report = await json(['migrate', '--local', '--strict', '--changes', 'registry.yaml', '--env-dir', '.'], 1, {
      cwd,
    })

    expect([report.problems, filesIn(cwd)]).toEqual([matching(/proxy.new/), files])
  })

  test.each([
    [
      'a file that only its ending keeps out',
      { 'clusters/b.yml': OLD, 'clusters/other.yml': 'a: 1\n' },
      /clusters\/b.yml is passed over/,
    ],
    [
      'a template that only its ending keeps out',
      { 'clusters/b.yaml.gotmpl': '{{ . }}' },
      /b.yaml.gotmpl is passed over/,
    ],
    [
      'an overwritten value',
      { 'clusters/b.yaml': helmRelease('values: { old: 1, new: 2 }\n') },
      /clusters\/b.yaml:7: .*proxy.new/,
    ],
  ])('%s is a warning, and with --strict nothing is written', async (_, more, message) => {
    const files = { 'clusters/a.yaml': OLD, ...more }

    const [lenient, strict] = await Promise.all(
      [false, true].map((strict) => migrated(registryOf([FLUX]), files, {}, { strict })),
    )

    expect(lenient.report).toMatchObject({ to: 2, warnings: matching(message) })
    expect(strict.report).toMatchObject({ to: 1, files: [], problems: matching(message) })
    expect(strict.files).toEqual({ ...STAMP, ...files })
  })
})

describe('values from elsewhere', () => {
  test('valuesFrom is mentioned, unless an entry selects that object or its file', async () => {
    const references = ['selected', 'generated', 'unknown'].map((name) => `  - { kind: ConfigMap, name: ${name} }\n`)
    const files = {
      'clusters/a.yaml': helmRelease(
        `values: {}\nvaluesFrom:\n${references.join('')}  - { kind: Secret, name: one, targetPath: old }\n`,
      ),
      'clusters/map.yaml': 'kind: ConfigMap\nmetadata: { name: selected }\ndata:\n  values.yaml: |\n    old: 1\n',
      'clusters/kustomization.yaml':
        'configMapGenerator:\n  - { name: generated, files: [values.yaml=../base.yaml] }\n',
      'base.yaml': 'old: 1\n',
    }
    const maps = { ...FLUX, select: { kind: 'ConfigMap' }, root: 'data["values.yaml"]' }

    expect(await warningsOf(registryOf([BASE, FLUX, maps]), files)).toEqual(
      matching(
        /^clusters\/a.yaml:11: spec.valuesFrom\[2\] takes values from ConfigMap unknown/,
        /^clusters\/a.yaml:12: spec.valuesFrom\[3\] sets values by name/,
      ),
    )
  })

  test("Argo CD's valueFiles, parameters and valuesObject are mentioned, unless the files are selected", async () => {
    const names = [
      '$values/base.yaml',
      '$values/envs/{{env}}.yaml',
      '$values/other.yaml',
      'https://u:hunter22@example.com/v.yaml',
    ]
    const files = {
      'apps/a.yaml': application(
        `values: "a: 1"\nvaluesObject: { old: 1 }\nparameters: [{ name: old, value: x }]\nvalueFiles: ${JSON.stringify(names)}\n`,
      ),
      ...Object.fromEntries(['base.yaml', 'other.yaml', 'envs/a.yaml'].map((path) => [path, 'old: 1\n'])),
    }

    expect(await warningsOf(registryOf([{ ...BASE, files: ['base.yaml', 'envs/*.yaml'] }, ARGO]), files)).toEqual(
      matching(
        /^apps\/a.yaml:7: .*valuesObject holds more values/,
        /valueFiles\[2\] takes values from other.yaml,/,
        /valueFiles\[3\] takes values from a URL,/,
        /^apps\/a.yaml:8: .*parameters sets values by name/,
      ),
    )
  })

  test("helmfile's files, secrets and set are mentioned, even for a release with no inline values", async () => {
    const entry = { path: 'proxy', files: ['deploy/helmfile.yaml'], within: 'releases[]', root: 'values[]' }
    const helmfile = `releases:
  - values: [../base.yaml, { old: 1 }]
  - values: [more.yaml.gotmpl]
    secrets: [secrets.yaml]
    set: [{ name: old, value: 1 }]
`

    expect(
      await warningsOf(registryOf([BASE, entry]), { 'deploy/helmfile.yaml': helmfile, 'base.yaml': 'a: 1\n' }),
    ).toEqual(
      matching(/:3: .*from deploy\/more.yaml.gotmpl/, /:4: .*from deploy\/secrets.yaml/, /:5: releases\[1\].set sets/),
    )
  })
})
