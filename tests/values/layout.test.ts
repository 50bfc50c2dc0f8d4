import { describe, expect, test } from '@jest/globals'
import { createHarness } from '../../src/testing/index.js'
import { valuesFile } from '../support/folders.js'

describe('a file named secrets.yaml', () => {
  const layout = { versionFile: 'v.yaml', versionPath: 'v', files: [{ file: 'secrets.yaml', path: 'db' }] }
  const run = (change: object) =>
    createHarness({
      registry: JSON.stringify({ layout, changes: [{ version: 2, ...change }] }),
      files: { 'secrets.yaml': 'password: hunter2\n' },
    }).run()

  test('keeps its content when it gets a key', async () => {
    expect((await run({ defaults: [{ 'db.port': 1 }] })).files['secrets.yaml']).toBe('password: hunter2\nport: 1\n')
  })

  test('is reached by a relocation', async () => {
    expect((await run({ relocations: [{ 'db.password': 'db.pass' }] })).files['secrets.yaml']).toBe('pass: hunter2\n')
  })

  test('is read where {name} matches it', async () => {
    const { files } = await createHarness({
      registry: 'changes: [{ version: 2, defaults: [apps.secrets.b: 2] }]',
      files: { 'env/apps/secrets.yaml': valuesFile('secrets', 'a: 1') },
    }).run()

    expect(files['env/apps/secrets.yaml']).toBe(valuesFile('secrets', 'a: 1\nb: 2'))
  })
})
