import { expect } from '@jest/globals'
import { load } from 'js-yaml'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { git, json, specshift, statuses } from '../support/cli.js'
import { changedFiles, filesIn, folderWith } from '../support/folders.js'
import { corpus, corpusTest } from '../support/needs.js'

const values = join(corpus, 'values')

/** As the expected files are written: named items in order, and midnight as a date. */
function normalized(value: any): any {
  if (typeof value === 'string') return value.replace(/^(\d{4}-\d\d-\d\d)T00:00:00(\.000)?Z$/, '$1')
  if (typeof value !== 'object' || value === null) return value
  if (!Array.isArray(value))
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, normalized(child)]))
  const items = value.map(normalized)
  return items.every((item) => item?.name) ? items.sort((left, right) => (left.name < right.name ? -1 : 1)) : items
}

corpusTest.each([44, 53, 66, 70])('from-%i reaches its expected values, and no other file changes', async (from) => {
  const before = filesIn(join(values, `from-${from}`))
  const repo = folderWith(before)
  const args = ['--env-dir', repo, '--changes', join(values, 'registry.declarative.yaml')]

  const report = await json(['migrate', '--local', ...args])

  const expected = JSON.parse(readFileSync(join(values, `from-${from}.expected.json`), 'utf8'))
  expect(normalized(await json(['values', '--show-secrets', ...args]))).toEqual(normalized(expected))
  const after = filesIn(repo)
  expect(changedFiles(before, after)).toEqual(report.files.map((file: any) => file.path).sort())
  for (const path of changedFiles(before, after).filter((path) => before[path] && after[path])) {
    expect(load(after[path])).not.toEqual(load(before[path]))
  }
})

corpusTest("from-70 reaches 72 with apl-core's own registry", async () => {
  const repo = folderWith(filesIn(join(values, 'from-70')))

  const report = await json(['migrate', '--local', '--env-dir', repo, '--changes', join(values, 'registry.yaml')])

  expect([report.to, statuses(report)]).toEqual([72, ['71 deferred', '72 deferred']])
})

corpusTest("git applies a dry run's diff, and gets what the real run writes", async () => {
  const before = filesIn(join(values, 'from-66'))
  const [patched, migrated] = [folderWith(before), folderWith(before)]
  const args = ['migrate', '--local', '--changes', join(values, 'registry.declarative.yaml'), '--env-dir']
  const { diff } = await json([...args, patched, '--dry-run'])
  expect(filesIn(patched)).toEqual(before)
  await specshift([...args, migrated])

  const unmasked = (diff as string).split(/^(?=diff --git)/m).filter((file) => !file.includes('***'))
  writeFileSync(join(migrated, '.patch'), unmasked.join(''))
  await git(patched, 'apply', join(migrated, '.patch'))

  const applied = changedFiles(before, filesIn(patched))
  expect(applied.length).toBeGreaterThan(5)
  expect(changedFiles(filesIn(migrated), filesIn(patched)).filter((path) => applied.includes(path))).toEqual([])
})
