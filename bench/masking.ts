import assert from 'node:assert/strict'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Contestant, printTable, race, specshift } from './measure.js'

const SIZES = [20_000, 80_000]
const REGISTRY = {
  layout: { versionFile: 'values.yaml', versionPath: 'specVersion', files: [{ file: 'values.yaml', path: '' }] },
  changes: [{ version: 2, deletions: ['urls'] }],
}

/** A dry run that shows many lines, each holding a secret, where all the secrets start alike. */
export async function benchMasking() {
  const folder = mkdtempSync(join(tmpdir(), 'bench-'))
  try {
    const changes = join(folder, 'changes.yaml')
    writeFileSync(changes, JSON.stringify(REGISTRY))
    const results = await race(Object.fromEntries(SIZES.map((size) => [size, dryRun(folder, changes, size)])))
    const rows = SIZES.map((size) => {
      const { seconds, megabytes } = results[size]
      return [size, seconds.toFixed(2), (seconds / results[SIZES[0]].seconds).toFixed(2), megabytes.toFixed(0)]
    })
    printTable('Masking, in a dry run', ['Secrets', 'Seconds', 'Against the first row', 'Peak MB'], rows)
  } finally {
    rmSync(folder, { recursive: true })
  }
}

function dryRun(folder: string, changes: string, size: number): Contestant {
  const repo = mkdtempSync(join(folder, 'repo-'))
  const list = (around: string) =>
    Array.from({ length: size }, (_, index) => `  - ${around}same-prefix-${index}${around}\n`).join('')
  writeFileSync(join(repo, 'values.yaml'), `specVersion: 1\ntokens:\n${list('')}urls:\n${list('/')}`)
  return {
    command: specshift('migrate', '--dry-run', '--env-dir', repo, '--changes', changes),
    verify: (stdout) =>
      assert.deepEqual([stdout.split('- ***').length > size, stdout.includes('same-prefix')], [true, false]),
  }
}
