import { expect, test } from '@jest/globals'
import { readFileSync } from 'node:fs'
import { coverageOf, covers } from '../../src/annotations/coverage.js'
import type { SweepSettings } from '../../src/annotations/settings.js'

test.each<[SweepSettings, SweepSettings]>([
  [{}, { namespace: 'a' }],
  [{}, { selector: 'a=b' }],
  [{}, { excludeNamespace: ['a'] }],
  [{}, { kinds: ['CustomResourceDefinitions'] }],
  [{}, { threshold: 200_000 }],
  [{ excludeNamespace: ['a'] }, { namespace: 'b' }],
  [{ allKinds: true }, { kinds: ['secrets'] }],
  [{ kinds: ['crds', 'cm', 'secrets'] }, {}],
  [{ enableArgocdSsa: true }, {}],
  [{ handOverTo: 'kubectl' }, {}],
  [{ handOverTo: 'kubectl', handOverFrom: ['helm'] }, { handOverTo: 'kubectl' }],
])('%j covers %j, and not the other way round', (wide, narrow) => {
  expect([covers(coverageOf(wide), coverageOf(narrow)), covers(coverageOf(narrow), coverageOf(wide))]).toEqual([
    true,
    false,
  ])
  expect(covers(coverageOf(narrow), coverageOf(narrow))).toBe(true)
})

test('a step recorded with no scope was the default sweep', () => {
  expect(covers(undefined, coverageOf({ outline: true, wait: true }))).toBe(true)
  expect(covers(undefined, coverageOf({ allKinds: true }))).toBe(false)
})

test('a scope of format 1 is still read', () => {
  const recorded = JSON.parse(readFileSync('tests/fixtures/formats/sweep-scope-1.json', 'utf8'))

  expect(covers(recorded, coverageOf({ namespace: 'shop', enableArgocdSsa: true }))).toBe(true)
  expect(covers(recorded, coverageOf({ namespace: 'other' }))).toBe(false)
})
