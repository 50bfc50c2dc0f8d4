import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { globSync } from 'tinyglobby'
import { type Contestant, type Measurement, printTable, race, rival, specshift } from './measure.js'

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

const TEAMS = 1000

export async function benchValues() {
  const folder = mkdtempSync(join(tmpdir(), 'bench-'))
  try {
    const rows = [...(await manyTeams(folder)), await oneLargeFile(folder)].map(([name, parse, run]) => [
      ...[name, parse.seconds.toFixed(2), run.seconds.toFixed(2), (run.seconds / parse.seconds).toFixed(2)],
      ...[parse.megabytes.toFixed(0), run.megabytes.toFixed(0), (run.megabytes / parse.megabytes).toFixed(2)],
    ])
    const head = ['Run', 'js-yaml seconds', 'specshift seconds', 'Ratio', 'js-yaml MB', 'specshift MB', 'Ratio']
    printTable('Values, against parsing every file', head, rows)
  } finally {
    rmSync(folder, { recursive: true })
  }
}

type Row = [name: string, parse: Measurement, run: Measurement]

async function manyTeams(folder: string): Promise<Row[]> {
  const corpus = process.env.SPECSHIFT_CORPUS
  if (!corpus) {
    console.log("\nMany teams: skipped. Set SPECSHIFT_CORPUS to a folder with apl-core's repos.")
    return []
  }
  const repo = join(folder, 'teams')
  const pristine = withTeams(join(corpus, 'values/from-66'))
  const write = (paths: Iterable<string>) => {
    for (const path of paths) {
      mkdirSync(dirname(join(repo, path)), { recursive: true })
      writeFileSync(join(repo, path), pristine.get(path)!)
    }
    // Or the run's own fsync would pay for these writes.
    execFileSync('sync')
  }
  write(pristine.keys())

  let changed: string[] = []
  const before = () => write(changed.splice(0))
  const migration = (target: number, changesTeams: boolean): Contestant => ({
    command: migrate(repo, join(corpus, 'values/registry.declarative.yaml'), '--to', String(target)),
    before,
    verify(stdout) {
      const { from, to, files } = JSON.parse(stdout)
      changed = files.map(({ path }: { path: string }) => path)
      assert.deepEqual([from, to, changed.length > 1, changed.length > TEAMS], [66, target, true, changesTeams])
    },
  })
  const { parse, platform, teams } = await race({
    parse: { command: rival('parse-all.js', repo), before },
    platform: migration(68, false),
    teams: migration(72, true),
  })
  const size = `${TEAMS} teams in ${pristine.size} files`
  return [
    [`${size}, from 66 to 68, which touch no team`, parse, platform],
    [`${size}, from 66 to 72, which change ${changed.length}`, parse, teams],
  ]
}

async function oneLargeFile(folder: string): Promise<Row> {
  const [repo, registry] = [join(folder, 'large'), join(folder, 'registry.json')]
  const service = (index: number) => `  service${index}:
    # Raised for the sale.
    replicas: ${index % 7}
    image: { repository: example/service${index}, tag: "1.${index % 30}" }
    enabled: true
    ports:
      - name: http
        port: 8080
`
  const text = `specVersion: 1\nservices:\n${Array.from({ length: 70_000 }, (_, index) => service(index)).join('')}`
  mkdirSync(repo)
  writeFileSync(join(repo, 'values.yaml'), text)
  const layout = { versionFile: 'values.yaml', versionPath: 'specVersion', files: [{ file: 'values.yaml', path: '' }] }
  const relocations = [{ 'services.service36000.replicas': 'services.service36000.replicaCount' }]
  writeFileSync(registry, JSON.stringify({ layout, changes: [{ version: 2, relocations }] }))

  const { parse, rename } = await race({
    parse: { command: rival('parse-all.js', repo) },
    rename: {
      command: migrate(repo, registry, '--dry-run'),
      verify: (stdout) => assert.match(JSON.parse(stdout).diff, /^\+ {4}replicaCount: 6$/m),
    },
  })
  return [`a dry run of one rename in a file of ${(text.length / 1e6).toFixed(0)} MB`, parse, rename]
}

function migrate(repo: string, registry: string, ...flags: string[]) {
  return specshift('migrate', '--local', '--env-dir', repo, '--changes', registry, '-o', 'json', ...flags)
}

/** The files of a repo, with many copies of its demo team. */
function withTeams(source: string): Map<string, string> {
  const files = new Map<string, string>()
  const teams = Array.from({ length: TEAMS }, (_, index) => `team${index}`)
  for (const path of globSync('**', { cwd: source })) {
    const content = readFileSync(join(source, path), 'utf8')
    for (const team of path.startsWith('env/teams/demo/') ? teams : ['demo'])
      files.set(path.replace('/demo/', `/${team}/`), content.replace('teamId: demo', `teamId: ${team}`))
  }
  return files
}
