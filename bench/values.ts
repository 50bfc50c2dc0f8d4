import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { globSync } from 'tinyglobby'
import { printTable, race, rival, specshift } from './measure.js'

export async function benchStartUp() {
  const results = await race(
    {
      'node, with an empty script': { command: [process.execPath, '-e', ''] },
      '--version': { command: specshift('--version') },
      'migrate --local, with nothing to do': {
        command: specshift('migrate', '--local', '--env-dir', 'tests/fixtures'),
      },
    },
    {},
    21,
  )
  const [node] = Object.values(results)
  const rows = Object.entries(results).map(([name, { seconds }]) => [
    name,
    seconds.toFixed(3),
    (seconds - node.seconds).toFixed(3),
  ])
  printTable('Start-up', ['Command', 'Seconds', 'Added'], rows)
}

export async function benchValues() {
  const corpus = process.env.SPECSHIFT_CORPUS
  if (!corpus) return console.log("\nValues: skipped. Set SPECSHIFT_CORPUS to a folder with apl-core's repos.")
  const rows = []
  for (const teams of [100, 1000]) {
    const folder = mkdtempSync(join(tmpdir(), 'bench-'))
    try {
      const [pristine, repo] = ['pristine', 'repo'].map((name) => join(folder, name))
      for (const target of [pristine, repo]) copyWithTeams(join(corpus, 'values/from-66'), target, teams)
      let changed: { path: string; change: string }[] = []
      const before = () => {
        for (const { path, change } of changed) {
          if (change === 'created') rmSync(join(repo, path))
          else cpSync(join(pristine, path), join(repo, path))
        }
        // Or the run's own fsync would pay for these writes.
        execFileSync('sync')
      }
      const verify = (stdout: string) => {
        const { from, to, files } = JSON.parse(stdout)
        assert.deepEqual([from, to, files.length > teams], [66, 72, true])
        changed = files
      }
      const command = specshift(
        'migrate',
        '--local',
        '--env-dir',
        repo,
        '--changes',
        join(corpus, 'values/registry.declarative.yaml'),
        '-o',
        'json',
      )
      const { parse, migrate } = await race({
        parse: { command: rival('parse-all.js', pristine) },
        migrate: { command, before, verify },
      })
      rows.push([
        ...[
          teams,
          globSync('**', { cwd: pristine }).length,
          changed.length,
          parse.seconds.toFixed(2),
          migrate.seconds.toFixed(2),
        ],
        ...[(migrate.seconds / parse.seconds).toFixed(2), migrate.megabytes.toFixed(0)],
      ])
    } finally {
      rmSync(folder, { recursive: true })
    }
  }
  printTable(
    'Values, from 66 to 72',
    ['Teams', 'Files', 'Changed', 'js-yaml seconds', 'specshift seconds', 'Ratio', 'Peak MB'],
    rows,
  )
}

function copyWithTeams(source: string, target: string, teams: number) {
  for (const path of globSync('**', { cwd: source })) {
    const content = readFileSync(join(source, path), 'utf8')
    const copies = path.startsWith('env/teams/demo/')
      ? Array.from({ length: teams }, (_, index) => `team${index}`)
      : ['demo']
    for (const team of copies) {
      const file = join(target, path.replace('/demo/', `/${team}/`))
      mkdirSync(dirname(file), { recursive: true })
      writeFileSync(file, content.replace('teamId: demo', `teamId: ${team}`))
    }
  }
}
