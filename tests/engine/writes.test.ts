import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals'
import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { gzipSync } from 'node:zlib'
import { split } from 'shlex'
import { type ClusterContext, defineClusterFunction, migrate, type MigrateOptions } from '../../src/index.js'
import { expectRefusal, json, outcomes, specshift } from '../support/cli.js'
import { fileWith, folderWith } from '../support/folders.js'
import { describeCluster } from '../support/needs.js'
import {
  configMap,
  configMapPath,
  CRD_PATH,
  crd,
  denyLocked,
  expectSwept,
  newNamespace,
  plant,
  tokenWith,
} from '../support/objects.js'
import { FaultProxy } from '../support/proxy.js'

const MAPS = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' }
const SECRETS = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' }
const SPACES = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces' }
const DEPLOYMENTS = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' }
const CRDS = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
}

describeCluster(
  "a step's writes",
  (plane) => {
    const proxy = new FaultProxy(plane)
    let [space, backupDir] = ['', '']
    beforeAll(() => proxy.start())
    afterAll(() => proxy.close())
    beforeEach(async () => {
      ;[space, backupDir] = [await newNamespace(plane), folderWith()]
      proxy.reset()
    })

    const changes = fileWith({ changes: [{ version: 1, customFunctions: ['step'] }] })
    const run = (step: (context: ClusterContext) => Promise<any>, options: MigrateOptions = {}) =>
      migrate({
        ...{ changes, functions: { step: defineClusterFunction(step) }, clusterOnly: true, repeat: true, env: {} },
        ...{ kubeconfig: proxy.kubeconfig, stateNamespace: `${space}-state`, backupDir, ...options },
      })
    const reaching = () => [
      '--kubeconfig',
      plane.kubeconfig,
      '--backup-dir',
      backupDir,
      '--state-namespace',
      `${space}-state`,
    ]
    const restore = (...args: string[]) => json(['restore', ...reaching(), ...args])
    const named = (name: string) => ({ namespace: space, name })
    const make = (name: string, data: object) =>
      plane.request('POST', configMapPath(space), configMap(space, name, data))
    const edit = (name: string, patch: object) =>
      plane.request('PATCH', configMapPath(space, name), patch, 'application/merge-patch+json')
    const stored = async () =>
      Object.fromEntries(
        (await plane.request('GET', configMapPath(space))).items.map((item: any) => [item.metadata.name, item.data]),
      )
    const onFirst = (method: string, act: (exchange: any) => unknown) => {
      proxy.intercept = (exchange) => {
        if (exchange.method !== method || !exchange.url.includes(`/${space}/`)) return false
        proxy.intercept = () => false
        return act(exchange)
      }
    }
    const makeDeployment = () => plane.kubectl(['create', 'deployment', 'web', '--image=web:1', '-n', space])
    const deployment = () => plane.request('GET', `/apis/apps/v1/namespaces/${space}/deployments/web`)

    const everything = async ({ cluster }: ClusterContext) => {
      await cluster.patch(MAPS, named('patched'), { data: { changed: 'new', dropped: null, added: 'x' } })
      await cluster.delete(MAPS, named('deleted'))
      await cluster.delete(MAPS, named('never-there'))
      await cluster.delete(MAPS, named('replaced'))
      await cluster.waitFor(MAPS, named('replaced'), (object) => !object)
      await cluster.create(MAPS, configMap(space, 'replaced', { generation: '2' }))
      await cluster.create(MAPS, configMap(space, 'created'))
      await cluster.patch(MAPS, named('created'), { data: { late: 'x' } })
    }

    test('a dry run lists the writes of the real one, and restore undoes what it can and names the rest', async () => {
      await make('patched', { changed: 'old', dropped: 'old', kept: 'untouched-content' })
      await make('deleted', { key: 'value' })
      await make('replaced', { generation: '1' })
      const before = await stored()

      const preview = await run(everything, { dryRun: 'server' })
      expect([await stored(), readdirSync(backupDir)]).toEqual([before, []])
      const report = await run(everything)

      expect(report.steps[0].changes!.map(({ action, name }) => `${action} ${name}`)).toEqual([
        ...[
          'patched patched',
          'deleted deleted',
          'deleted replaced',
          'created replaced',
          'created created',
          'patched created',
        ],
      ])
      expect([preview.steps[0].status, preview.steps[0].changes]).toEqual(['previewed', report.steps[0].changes])
      expect(readFileSync(report.backup!, 'utf8')).not.toContain('untouched-content')

      const after = await stored()
      expect(outcomes(await restore('--dry-run'))).toMatchObject({ patched: 'would-restore', deleted: 'would-restore' })
      expect(await stored()).toEqual(after)
      const { objects } = await restore()
      expect(objects).toMatchObject([
        { name: 'created', outcome: 'skipped', note: expect.stringContaining('The run created it') },
        { name: 'deleted', outcome: 'restored' },
        { name: 'patched', outcome: 'restored' },
        { name: 'replaced', outcome: 'skipped', note: expect.stringContaining('delete that and restore again') },
      ])
      await plane.request('DELETE', configMapPath(space, 'replaced'))
      expect((await restore()).objects[1]).toMatchObject({ name: 'deleted', note: 'It is already as in the backup.' })
      expect(await stored()).toEqual({ ...before, created: { late: 'x' } })
    })

    test('a dry run can fill a namespace that it would create, and lists what it would leave', async () => {
      await make('old', {})
      const seen: string[] = []
      const { steps } = await run(
        async ({ cluster }) => {
          await cluster.create(SPACES, { metadata: { name: 'unborn' } })
          await cluster.create(MAPS, configMap('unborn', 'inside'))
          await cluster.delete(MAPS, named('old'))
          for (const namespace of [space, 'unborn'])
            for await (const { metadata } of cluster.list(MAPS, { namespace })) seen.push(metadata.name)
        },
        { dryRun: 'server' },
      )

      expect([steps[0].status, seen]).toEqual(['previewed', ['inside']])
    })

    test('a patch of what was just read costs no second read, even if the function has edited its copy', async () => {
      await make('a', { key: 'old' })

      await run(async ({ cluster }) => {
        for await (const object of cluster.list(MAPS, { namespace: space })) {
          ;(object.data as any).key = 'new'
          await cluster.patch(MAPS, object.metadata, { data: object.data })
        }
      })

      expect(proxy.requests.filter(({ url }) => url.includes(`/${space}/`)).map(({ method }) => method)).toEqual([
        'GET',
        'PATCH',
      ])
      await restore()
      expect(await stored()).toEqual({ a: { key: 'old' } })
    })

    test('what another writer sets between the read and the patch is what restore puts back', async () => {
      await make('a', { key: 'first' })
      onFirst('PATCH', async () => void (await edit('a', { data: { key: 'second' } })))

      await run(({ cluster }) => cluster.patch(MAPS, named('a'), { data: { key: 'ours' } }))
      expect(await stored()).toEqual({ a: { key: 'ours' } })
      await restore()

      expect(await stored()).toEqual({ a: { key: 'second' } })
    })

    test('restore leaves a patch whose fields have changed since, and names them', async () => {
      await Promise.all(['a', 'b'].map((name) => make(name, { key: 'old' })))
      await run(async ({ cluster }) => {
        for (const name of ['a', 'b']) await cluster.patch(MAPS, named(name), { data: { key: 'ours' } })
      })
      await edit('a', { data: { key: 'theirs' } })
      await edit('b', { data: { other: 'theirs' } })

      expect((await restore()).objects).toMatchObject([
        { outcome: 'skipped', note: expect.stringContaining('data.key') },
        { outcome: 'restored' },
      ])
      expect(await stored()).toEqual({ a: { key: 'theirs' }, b: { key: 'old', other: 'theirs' } })
    })

    test('an append whose reply is lost is made once, and undone though the server added defaults', async () => {
      await makeDeployment()
      const before = (await deployment()).spec
      onFirst('PATCH', async ({ forward, outgoing }) => (await forward()) && Boolean(outgoing.destroy()))
      const append = (name: string) => [
        { op: 'add' as const, path: '/spec/template/spec/containers/-', value: { name, image: 'proxy:1' } },
      ]

      const { steps } = await run(({ cluster }) => cluster.patch(DEPLOYMENTS, named('web'), append('proxy')))

      expect([steps[0].status, (await deployment()).spec.template.spec.containers.length]).toEqual(['applied', 2])
      await restore()
      expect((await deployment()).spec).toEqual(before)
    })

    test("a scale and a Secret's stringData are undone", async () => {
      await makeDeployment()
      await plane.kubectl(['create', 'secret', 'generic', 'login', '--from-literal=password=old', '-n', space])

      await run(async ({ cluster }) => {
        await cluster.patch(DEPLOYMENTS, named('web'), { spec: { replicas: 0 } }, { subresource: 'scale' })
        await cluster.patch(SECRETS, named('login'), { stringData: { password: 'new' } })
      })
      expect((await deployment()).spec.replicas).toBe(0)
      await restore()

      const secret = await plane.request('GET', `/api/v1/namespaces/${space}/secrets/login`)
      expect([(await deployment()).spec.replicas, atob(secret.data.password)]).toEqual([1, 'old'])
    })

    test.each([
      ['with no subresource', {}, /passed over a change to the status.*subresource: 'status'/],
      ['with a misspelt option', { subResource: 'status' }, /Did you mean "subresource"/],
    ])('a patch of a status %s fails the step', async (_, options, reason) => {
      const { metadata } = await plane.request('POST', CRD_PATH, crd(space.replace('-', '')))

      const { steps, backup } = await run(({ cluster }) =>
        cluster.patch(CRDS, metadata, { status: { storedVersions: ['v0', 'v1alpha1'] } }, options),
      )

      expect([steps[0].status, steps[0].reason, backup]).toEqual(['failed', expect.stringMatching(reason), undefined])
    })

    test('a deletion spares a newer object of the same name', async () => {
      await make('a', { key: 'old' })
      onFirst('DELETE', async () => {
        await plane.request('DELETE', configMapPath(space, 'a'))
        await make('a', { key: 'newer' })
      })

      await run(({ cluster }) => cluster.delete(MAPS, named('a')))

      expect(await stored()).toEqual({ a: { key: 'newer' } })
    })

    test('no write is sent where its backup cannot be saved, or where a deletion has no name', async () => {
      await make('a', { key: 'old' })

      const unsaved = await run(({ cluster }) => cluster.delete(MAPS, named('a')), {
        backupDir: `${fileWith('')}/backups`,
      })
      const unnamed = await run(({ cluster }) => cluster.delete(MAPS, { namespace: space } as any))

      expect([unsaved.steps[0].reason, unnamed.steps[0].status]).toEqual([
        expect.stringContaining('backup cannot be written'),
        'failed',
      ])
      expect(await stored()).toEqual({ a: { key: 'old' } })
    })

    test('a step that is out of time fails, and can write no more', async () => {
      let client: ClusterContext['cluster'] | undefined

      const { steps } = await run(({ cluster }) => new Promise(() => (client = cluster)), { stepTimeoutMs: 50 })

      expect(steps[0]).toMatchObject({ status: 'failed', reason: expect.stringContaining('--step-timeout') })
      await expect(client!.create(MAPS, configMap(space, 'late'))).rejects.toThrow('can write no more')
      expect(await stored()).toEqual({})
    })

    test('restore leaves the step recorded, and prints the command that makes it owed', async () => {
      await make('a', { key: 'old' })
      const step = ({ cluster }: ClusterContext) => cluster.patch(MAPS, named('a'), { data: { key: 'ours' } })
      await run(step)

      const { stdout } = await specshift(['restore', ...reaching()])
      expect((await run(step, { repeat: false })).steps).toEqual([])
      await specshift(split(/^ +specshift (.*)$/m.exec(stdout)![1]))

      expect((await run(step, { repeat: false })).steps).toMatchObject([{ status: 'applied' }])
    })

    test('a wait that runs out names the object', async () => {
      const { steps } = await run(({ cluster }) => cluster.waitFor(MAPS, named('a'), Boolean, { timeoutMs: 1 }))

      expect(steps[0]).toMatchObject({
        status: 'failed',
        reason: expect.stringContaining(`${space}/a still does not exist`),
      })
    })

    test('backups in the cluster take only the right to create Secrets, and hold more than one Secret can', async () => {
      await newNamespace(plane, `${space}-state`)
      const data = { noise: randomBytes(786_000).toString('base64') }
      await make('large', data)
      const token = await tokenWith(plane, space, [
        { apiGroups: [''], resources: ['configmaps', 'namespaces'], verbs: ['*'] },
        { apiGroups: [''], resources: ['secrets'], verbs: ['create'] },
      ])
      const kubeconfig = plane.writeKubeconfig({ user: { token } })

      const { backup } = await run(({ cluster }) => cluster.delete(MAPS, named('large')), {
        backupTo: 'cluster',
        kubeconfig,
      })

      expect([readdirSync(backupDir), await stored()]).toEqual([[], {}])
      expect((await plane.request('GET', `/api/v1/namespaces/${space}-state/secrets`)).items.length).toBe(2)
      await expectRefusal(['restore', ...reaching(), '--kubeconfig', kubeconfig], /Grant "list" on secrets/)
      expect((await restore('--list')).backups).toMatchObject([{ name: backup, place: 'cluster', objects: 1 }])
      await restore(backup!)
      expect(await stored()).toEqual({ large: data })
    })

    test('a write that the server denies leaves no Secret behind', async () => {
      await plane.request('POST', configMapPath(space), { metadata: { name: 'a', labels: { locked: 'true' } } })
      const allow = await denyLocked(plane, configMapPath(space, 'a'))

      const { steps } = await run(({ cluster }) => cluster.patch(MAPS, named('a'), { data: { key: 'x' } }), {
        backupTo: 'cluster',
      })

      await allow()
      expect([
        steps[0].status,
        (await plane.request('GET', `/api/v1/namespaces/${space}-state/secrets`)).items,
      ]).toEqual(['failed', []])
    })

    test('restore --all undoes every run, from files and from the cluster, and a folder is no backup', async () => {
      const planted = await Promise.all(['a', 'b', 'c'].map((name) => plant(plane, space, name)))
      for (const [index, name] of ['a', 'b', 'c'].entries())
        await json([
          'sweep',
          ...reaching(),
          '-n',
          space,
          `configmap/${name}`,
          '--backup-to',
          index === 1 ? 'cluster' : 'file',
        ])
      for (const object of planted) await expectSwept(plane, object)

      await expectRefusal(['restore', ...reaching(), backupDir], /is a folder.*--all/)
      expect((await restore('--list')).backups.map(({ place }: any) => place)).toEqual(['file', 'cluster', 'file'])
      expect((await specshift(['restore', ...reaching(), '--dry-run'])).stderr).toContain('2 older ones')
      expect(outcomes(await restore('--all'))).toEqual({ a: 'restored', b: 'restored', c: 'restored' })

      const { items } = await plane.request('GET', configMapPath(space))
      expect(items.map(({ metadata }: any) => metadata.annotations)).toEqual(
        planted.map(({ metadata }) => metadata.annotations),
      )
    })

    test.each(['a file', 'Secrets'])('a backup of format 2 is restored from %s', async (place) => {
      space = await newNamespace(plane, 'saved').catch(() => 'saved')
      await plane.request('DELETE', configMapPath(space))
      const { uid } = (await make('patched', { key: 'new' })).metadata
      const cluster = (await plane.request('GET', '/api/v1/namespaces/kube-system')).metadata.uid
      const text = readFileSync('tests/fixtures/formats/backup-2.jsonl', 'utf8')
        .replace('CLUSTER_UID', cluster)
        .replaceAll('OBJECT_UID', uid)
      if (place === 'Secrets') {
        const secret = readFileSync('tests/fixtures/formats/backup-2-secret.json', 'utf8').replace(
          'GZIPPED_LINES',
          gzipSync(text).toString('base64'),
        )
        await plane.request(
          'POST',
          `/api/v1/namespaces/${await newNamespace(plane, 'saved-state')}/secrets`,
          JSON.parse(secret),
        )
      }

      await restore(...(place === 'a file' ? [fileWith(text)] : []))

      expect(await stored()).toEqual({ patched: { key: 'old' }, deleted: { key: 'value' } })
    })
  },
  { long: true },
)
