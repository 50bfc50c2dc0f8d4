import type { MigrationFunction } from '../engine/functions.js'

export type FunctionKind = MigrationFunction['kind']

export interface TemplateInput {
  name: string
  kind: FunctionKind
  /** Where the generated files import from. */
  from: { api: string; testing: string; function: string }
  /** The registry's path as the test sees it. */
  registry: string
}

const FUNCTIONS: Record<FunctionKind, { define: string; body: string }> = {
  values: {
    define: 'defineValuesFunction',
    body: `({ values }) => {
  for (const path of values.match('apps.example.oldKey')) {
    values.move(path, 'apps.example.newKey')
  }
}`,
  },
  discovery: {
    define: 'defineDiscoveryFunction',
    body: `async ({ values, cluster }) => {
  const type = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' }
  const found = await cluster.get(type, { namespace: 'example', name: 'example' })
  if (found) values.set('apps.example.adopted', true)
}`,
  },
  cluster: {
    define: 'defineClusterFunction',
    body: `async ({ cluster, signal }) => {
  const type = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' }
  // It finds only what still needs the change, so a second run writes nothing.
  for await (const { metadata } of cluster.list(type, { labelSelector: 'example=old', metadataOnly: true })) {
    if (signal.aborted) return
    await cluster.patch(type, metadata, { metadata: { labels: { example: 'new' } } })
  }
}`,
  },
}

const CASES: Record<FunctionKind, { before: string; subject: string; after: string }> = {
  values: {
    before: "values: { apps: { example: { oldKey: 'kept' } } },",
    subject: 'values',
    after: "expect(values.apps).toEqual({ example: { newKey: 'kept' } })",
  },
  discovery: {
    before: "objects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'example', name: 'example' } }],",
    subject: 'values',
    after: 'expect(values.apps).toEqual({ example: { adopted: true } })',
  },
  cluster: {
    before: "objects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a', labels: { example: 'old' } } }],",
    subject: 'objects',
    after: "expect(objects[0].metadata.labels).toEqual({ example: 'new' })",
  },
}

export function functionText({ name, kind, from }: TemplateInput): string {
  const { define, body } = FUNCTIONS[kind]
  return `import { ${define} } from '${from.api}'

/** Replace this example, and say here why the version is needed. */
export const ${name} = ${define}(${body})
`
}

export function testText({ name, kind, from, registry }: TemplateInput): string {
  const { before, subject, after } = CASES[kind]
  return `import { expect, test } from '@jest/globals'
import { fileURLToPath } from 'node:url'
import { checkRules, createHarness } from '${from.testing}'
import { ${name} } from '${from.function}'

const before = {
  changes: fileURLToPath(new URL('${registry}', import.meta.url)),
  ${before}
}

test('makes its change', async () => {
  const { report, ${subject} } = await createHarness({ ...before, function: ${name} }).run()

  expect(report.steps).toMatchObject([{ status: 'applied' }])
  ${after}
})

test('keeps the rules', () => checkRules(${name}, before))
`
}
