import { expect, test } from '@jest/globals'
import { execa } from 'execa'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join, resolve } from 'node:path'
import { cleanEnv, expectRefusal, json, NEWEST, specshift } from '../support/cli.js'
import { filesIn, fileWith, folderWith, versionFile, writeFiles } from '../support/folders.js'
import { describeCluster } from '../support/needs.js'
import { annotationOf, configMapPath, newNamespace, plant } from '../support/objects.js'
import { platformWith, revisionsOf } from '../support/platform.js'
import { listen } from '../support/proxy.js'

describeCluster(
  'helmfile',
  (plane) => {
    const bootstrap = (repo: string, ...flags: string[]) => [
      ...['bootstrap', '--env-dir', repo, '--kubeconfig', plane.kubeconfig],
      ...flags,
    ]
    const hookOf = (script: string) => [{ events: ['presync'], command: 'sh', args: ['-c', script] }]

    test.each(['current', 'named'])(
      "helm and a hook's kubectl get the run's %s context, whatever else is set",
      async (how) => {
        const space = await newNamespace(plane)
        const strays: unknown[] = []
        const decoy = await listen(
          createServer(({ url }, response) => (strays.push(url), response.writeHead(403).end())),
        )
        const config = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'))
        config.clusters.push({ name: 'other', cluster: { server: decoy.url } })
        config.contexts.push({ name: 'other', context: { cluster: 'other', user: 'test' } })
        config['current-context'] = how === 'named' ? 'other' : 'test'
        const hooks = hookOf(`${join(plane.bin, 'kubectl')} create configmap from-hook -n ${space}`)
        const { helmfile } = platformWith([{ name: 'app', namespace: space, hooks }])
        const flags = [
          '--helmfile',
          helmfile,
          '--kubeconfig',
          fileWith(config),
          ...(how === 'named' ? ['--context', 'test'] : []),
        ]
        const env = { HELM_KUBECONTEXT: 'other', HELMFILE_KUBE_CONTEXT: 'other', HELM_KUBEAPISERVER: decoy.url }

        await json(bootstrap(folderWith(), ...flags), 0, { env }).finally(decoy.close)

        expect([strays, await revisionsOf(plane, space, 'app')]).toEqual([[], 1])
        await plane.request('GET', configMapPath(space, 'from-hook'))
      },
    )

    test('a layout of documents, which has no tree to deploy, is refused', async () => {
      const flags = ['--changes', 'examples/gitops/values-changes.yaml', '--helmfile', 'helmfile.d']

      await expectRefusal(bootstrap(folderWith(), ...flags), /no single tree of values/)
      await expectRefusal(
        ['operator', '--git-url', folderWith(), '--kubeconfig', plane.kubeconfig, ...flags],
        /no single tree of values/,
      )
    })

    test('the built-in helmfile works in any HELMFILE_ENVIRONMENT', async () => {
      await json(bootstrap(folderWith()), 0, { env: { HELMFILE_ENVIRONMENT: 'production' } })

      expect(await revisionsOf(plane, 'specshift', 'specshift')).toBe(1)
    })

    test('defaults that the layout has no file for are left out and named, and "off" stays a word', async () => {
      const { helmfile } = platformWith([{ name: 'app', namespace: 'default' }])
      const defaults = {
        azure: { a: { b: 1 } },
        apps: { gitea: { mode: 'off' } },
        teamConfig: { shop: { odd: 1, settings: { id: 'shop' } } },
        flag: true,
      }
      writeFiles(dirname(helmfile), { 'snippets/defaults.yaml': JSON.stringify(defaults).replace('"off"', ' off') })
      const repo = folderWith()

      const { warnings } = await json(bootstrap(repo, '--helmfile', helmfile, '--local'))

      expect(warnings).toEqual([
        expect.stringContaining('no file for them: azure, teamConfig.shop.odd, flag. They stay in'),
      ])
      expect(Object.keys(filesIn(repo))).toEqual([
        'env/apps/gitea.yaml',
        'env/settings/versions.yaml',
        'env/teams/shop/settings.yaml',
      ])
      expect(filesIn(repo)['env/apps/gitea.yaml']).toMatch(/mode: ['"]off['"]/)
    })

    test("bootstrap runs after-sync steps after the sync, none after a failed one, and takes the sweep's scope", async () => {
      const space = await newNamespace(plane)
      await plant(plane, space, 'a')
      const notes = fileWith('')
      const functions = `import { defineClusterFunction } from ${JSON.stringify(resolve('dist/index.js'))}
        import { appendFileSync } from 'node:fs'
        export const late = defineClusterFunction(async () => appendFileSync(${JSON.stringify(notes)}, 'after '), { phase: 'after-sync' })`
      const changes = [{ version: 2, customFunctions: ['late', 'stripOversizedLastAppliedConfiguration'] }]
      const run = (script: string, exitCode: number) => {
        const { helmfile } = platformWith([{ name: 'app', namespace: space, hooks: hookOf(script) }])
        const registry = ['--changes', fileWith({ changes }), '--functions', fileWith(functions, 'functions.mjs')]
        return json(
          bootstrap(folderWith(versionFile(1)), '--helmfile', helmfile, ...registry, '--exclude-namespace', space),
          exitCode,
        )
      }

      expect((await run('exit 1', 1)).sync).toMatchObject({
        status: 'failed',
        reason: expect.stringContaining('for app'),
      })
      expect((await run(`printf 'sync ' >> ${notes}`, 0)).sync.status).toBe('synced')

      expect(readFileSync(notes, 'utf8')).toBe('sync after ')
      expect(await annotationOf(plane, configMapPath(space, 'a'))).toBeDefined()
    })

    test('run directly, helmfile.d refuses while a discovery is owed, and its advice ends that', async () => {
      const repo = join(folderWith(), "a team's repo")
      writeFiles(repo, versionFile(70))
      const env = cleanEnv({ ENV_DIR: repo, KUBECONFIG: plane.kubeconfig })
      const template = () =>
        execa('helmfile', ['-f', 'helmfile.d', 'template'], { env, extendEnv: false, reject: false })
      await specshift(['migrate', '--env-dir', repo, '--local'])
      expect(filesIn(repo)['env/settings/versions.yaml']).toContain(`specVersion: ${NEWEST}`)

      const { exitCode, stderr } = await template()

      expect([exitCode, stderr]).toEqual([1, expect.stringContaining('still owe a step that reads the cluster (71/')])
      const [, advice] = /in reach: specshift (.*)/.exec(stderr)!
      await execa('sh', ['-c', `"$0" dist/cli.js ${advice}`, process.execPath], {
        env: { ...env, ENV_DIR: undefined },
        extendEnv: false,
      })
      expect((await template()).stdout).toContain('name: specshift-release')
    })
  },
  { needsHelm: true, long: true },
)
