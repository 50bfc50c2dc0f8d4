import { beforeAll, describe, expect, test } from '@jest/globals'
import { execa } from 'execa'
import { cpSync, existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { commitAll, git, NEWEST } from '../support/cli.js'
import { exampleRepo, filesIn, folderWith, valuesFile, writeFiles } from '../support/folders.js'
import { describeCluster, helmBin } from '../support/needs.js'

const SLOW = 600_000
const { devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))
const pinned = (...names: string[]) => names.map((name) => `${name}@${devDependencies[name]}`)

/** The guide's code block that opens with a comment naming this file. */
function fromGuide(path: string) {
  const blocks = readFileSync('docs/writing-migrations.md', 'utf8').split(/^```\w*\n/m)
  return { [path]: blocks.find((block) => block.startsWith(`// ${path}\n`))! }
}

const TYPED = `import { defineValuesFunction, migrate, type MigrationReport } from 'specshift'
import { createReconciler } from 'specshift/operator'
import { createHarness } from 'specshift/testing'

const migration = defineValuesFunction(({ values }) => values.set('apps.a.b', 1))
const report: MigrationReport = (await createHarness({ function: migration }).run()).report
// @ts-expect-error: a values function has no cluster
defineValuesFunction(({ cluster }) => cluster)
console.log(report.to, typeof migrate, typeof createReconciler)
`

// It needs the npm registry and a few minutes.
;(process.env.CI === 'true' ? describe : describe.skip)('installed outside the checkout (under CI=true)', () => {
  describeCluster(
    'the package',
    (plane) => {
      // npm's own variables would point it back at this checkout.
      const inherited = Object.entries(process.env).filter(
        ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
      )
      const env = {
        ...Object.fromEntries(inherited),
        PATH: `${helmBin}:${process.env.PATH}`,
        XDG_STATE_HOME: folderWith(),
      }
      const shell =
        (cwd: string) =>
        (program: string, ...args: string[]) =>
          execa(program, args, { cwd, env: { ...env, KUBECONFIG: plane.kubeconfig }, extendEnv: false })
      const source = folderWith()
      beforeAll(async () => {
        const files = await git('.', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
        for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(source, file))
        await commitAll(source)
      })

      const pack = async () => {
        await shell(source)('npm', 'ci', '--ignore-scripts')
        return join(source, (await shell(source)('npm', 'pack', '--silent')).stdout.split('\n').at(-1)!)
      }

      test.each([
        ['npm pack', pack],
        ['a git URL', async () => `git+file://${source}`],
      ])(
        'from %s, it migrates, finds its files, has its types, and the guide works',
        async (_, specifier) => {
          const project = folderWith({ 'package.json': '{ "private": true }', 'typed.mts': TYPED })
          const run = shell(project)
          const specshift = (...args: string[]) => run('npx', '--no', 'specshift', ...args)
          await run('npm', 'install', '--no-audit', await specifier(), ...pinned('jest', 'typescript', '@types/node'))

          const report = JSON.parse((await specshift('bootstrap', '--env-dir', exampleRepo(), '-o', 'json')).stdout)
          expect(report).toMatchObject({ from: 68, to: NEWEST, sync: { status: 'synced' } })

          await run(
            'npx',
            '--no',
            'tsc',
            '--',
            '--strict',
            '--module',
            'nodenext',
            '--target',
            'es2023',
            '--types',
            'node',
            'typed.mts',
          )
          expect((await run(process.execPath, 'typed.mjs')).stdout).toBe(`${NEWEST} function function`)

          const { commands } = JSON.parse((await specshift('new', 'renameLogLevel', '-o', 'json')).stdout)
          writeFiles(project, {
            ...fromGuide('migrations/rename-log-level.mjs'),
            ...fromGuide('migrations/rename-log-level.test.mjs'),
          })
          expect((await run('sh', '-c', commands[0])).stderr).toContain('2 passed, 2 total')
          await specshift('lint')
          const repo = folderWith({
            ...filesIn(exampleRepo()),
            'env/apps/loki.yaml': valuesFile('loki', 'verbose: true # While we debug.'),
          })
          await specshift(
            'migrate',
            '--changes',
            'values-changes.yaml',
            '--functions',
            'migrations/index.mjs',
            '--env-dir',
            repo,
          )
          expect(filesIn(repo)['env/apps/loki.yaml']).toBe(valuesFile('loki', 'logLevel: debug # While we debug.'))
        },
        SLOW,
      )
    },
    { needsHelm: true },
  )
})
