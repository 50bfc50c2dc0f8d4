import { expect, test } from '@jest/globals'
import { execFile } from 'node:child_process'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { type Cluster, defineClusterFunction, defineDiscoveryFunction, defineValuesFunction } from '../../src/index.js'
import { checkGolden, checkRules, createHarness } from '../../src/testing/index.js'
import { folderWith, valuesFile, versionFile, writeFiles } from '../support/folders.js'
import { configMap } from '../support/objects.js'
import { listen } from '../support/proxy.js'

const type = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' }
const name = { namespace: 'default', name: 'a' }
const scenario = { objects: [configMap('default', 'a')] }
const label = { metadata: { labels: { done: 'yes' } } }

test('a write on an empty cluster fails the check', async () => {
  const creates = defineClusterFunction(async ({ cluster }) => {
    if (!(await cluster.get(type, name))) await cluster.create(type, { metadata: name })
  })

  await expect(checkRules(creates, scenario)).rejects.toThrow(
    /rules:\n- On an empty cluster: It sent a create of ConfigMap default\/a[^\n]*$/,
  )
})

test('a write on a second run fails the check', async () => {
  const repeats = defineClusterFunction(async ({ cluster }) => {
    for await (const { metadata } of cluster.list(type)) await cluster.patch(type, metadata, label)
  })

  await expect(checkRules(repeats, scenario)).rejects.toThrow(/rules:\n- On a second run: It sent a patch[^\n]*$/)
})

test('a write through a client kept from another run fails the check', async () => {
  let kept: Cluster | undefined
  const hoards = defineClusterFunction(async ({ cluster }) => {
    for await (const { metadata } of cluster.list(type, { labelSelector: '!done' }))
      await (kept ??= cluster).patch(type, metadata, label)
  })

  await expect(checkRules(hoards, scenario)).rejects.toThrow(/Under --dry-run=server: .* kept from an earlier run/)
})

test('a discovery function that writes fails the check', async () => {
  const writes = defineDiscoveryFunction(
    async ({ cluster }) => void (await (cluster as Cluster).patch(type, name, label)),
  )

  await expect(checkRules(writes, scenario)).rejects.toThrow(/On a plain run: .*patch is not a function/)
})

test.each(['--dry-run', '--dry-run=server', '--local', 'DISABLE_SYNC'])(
  'a write past %s fails the check',
  async (guard) => {
    const { url, close } = await listen(createServer((_, response) => response.setHeader('connection', 'close').end()))
    const posts = defineValuesFunction(async () => void (await fetch(url, { method: 'POST' })))
    const spawns = defineValuesFunction(async () => void (await promisify(execFile)('true')))

    await expect(checkRules(posts).finally(close)).rejects.toThrow(`Under ${guard}: It opened a connection`)
    await expect(checkRules(spawns)).rejects.toThrow(`Under ${guard}: It started a process`)
  },
)

test('what is not modelled fails the test, even where the function catches it', async () => {
  const leases = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases' }
  const catches = defineClusterFunction(async ({ cluster }) => void (await cluster.get(leases, name).catch(() => {})))

  await expect(createHarness({ function: catches }).run()).rejects.toThrow('does not model leases')
})

test('a golden folder passes, or fails with a diff', async () => {
  const side = (folder: string, version: number, spec: string) => ({
    [`${folder}/env/apps/a.yaml`]: valuesFile('a', spec),
    [`${folder}/env/settings/versions.yaml`]: Object.values(versionFile(version))[0],
  })
  const folder = folderWith({ ...side('before', 5, 'old: 1 # why'), ...side('after', 6, 'new: 1 # why') })
  const rename = { function: defineValuesFunction(({ values }) => values.move('apps.a.old', 'apps.a.new')) }

  expect((await checkGolden(folder, rename)).report.to).toBe(6)
  writeFiles(join(folder, 'after'), { 'env/apps/a.yaml': valuesFile('a', 'new: 1') })
  await expect(checkGolden(folder, rename)).rejects.toThrow('-  new: 1\n+  new: 1 # why')
})
