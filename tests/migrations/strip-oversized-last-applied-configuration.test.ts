import { expect, test } from '@jest/globals'
import { readFileSync } from 'node:fs'
import { stripOversizedLastAppliedConfiguration as migration } from '../../src/migrations/index.js'
import { checkRules, createHarness, type Scenario } from '../../src/testing/index.js'
import { outcomes } from '../support/cli.js'
import { configMap, crd, filler, LAST_APPLIED } from '../support/objects.js'

const sized = (name: string, bytes = 102_401, others = {}) =>
  configMap('default', name, {}, { [LAST_APPLIED]: filler(bytes), ...others })
const run = (scenario: Scenario) => createHarness({ function: migration, ...scenario }).run()
const three = ['a', 'b', 'c'].map((name) => sized(name))
const allStripped = { a: 'stripped', b: 'stripped', c: 'stripped' }

test('strips only what is over the threshold', async () => {
  const definition = crd('things', { annotations: { [LAST_APPLIED]: filler(102_401) } })

  const { report } = await run({ objects: [sized('at', 102_400), sized('over'), definition] })

  expect(outcomes(report)).toEqual({ over: 'stripped', 'things.example.com': 'stripped' })
})

test('escapes the key as a JSON pointer, and guards the patch', async () => {
  const { requests, objects } = await run({ objects: [sized('a', 102_401, { other: 'kept' })] })

  expect(requests.find(({ verb }) => verb === 'patch')?.body).toEqual([
    { op: 'replace', path: '/metadata/resourceVersion', value: '1' },
    { op: 'remove', path: '/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration' },
  ])
  expect(objects[0].metadata.annotations).toEqual({ other: 'kept' })
})

test('follows every page', async () => {
  const { report, requests } = await run({ objects: three, pageSize: 1 })

  expect(outcomes(report)).toEqual(allStripped)
  expect(requests.filter(({ verb, kind }) => verb === 'list' && kind === 'ConfigMap')).toHaveLength(3)
})

test("goes on after one object's failure, and stays owed", async () => {
  const harness = createHarness({ function: migration, objects: three, faults: [{ type: 'refusal', name: 'b' }] })

  const first = await harness.run()
  const second = await harness.run({ faults: [] })

  expect([first.report.steps[0].status, outcomes(first.report)]).toEqual([
    'incomplete',
    { ...allStripped, b: 'failed' },
  ])
  expect([second.report.steps[0].status, outcomes(second.report)]).toEqual(['applied', { b: 'stripped' }])
})

test.each([
  ['conflict', 409],
  ['throttling', 429],
  ['expired-token', 410],
] as const)('recovers from %s', async (type, status) => {
  const { report, requests } = await run({ objects: three, pageSize: 1, faults: [{ type }] })

  expect(requests.filter((request) => request.status === status)).toHaveLength(1)
  expect([report.steps[0].counts, outcomes(report)]).toEqual([{ stripped: 3 }, allStripped])
})

test('puts back a claim that was parked in format 1', async () => {
  const halfStripped = JSON.parse(readFileSync('tests/fixtures/formats/parked-claim-1.json', 'utf8'))

  const { objects } = await run({ objects: [halfStripped] })

  expect(objects[0].metadata.managedFields?.map(({ fieldsV1 }) => fieldsV1)).toEqual([
    { 'f:data': { 'f:key': {} }, 'f:metadata': { 'f:annotations': { [`f:${LAST_APPLIED}`]: {} } } },
  ])
})

test('keeps the rules', () => checkRules(migration, { objects: three }))
