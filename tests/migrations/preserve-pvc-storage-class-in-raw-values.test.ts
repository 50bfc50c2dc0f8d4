import { expect, test } from '@jest/globals'
import get from 'lodash/get.js'
import { preservePvcStorageClassInRawValues as migration } from '../../src/migrations/index.js'
import { checkRules, createHarness, type Scenario } from '../../src/testing/index.js'

const claim = (namespace: string, name: string, storageClassName: string, labels = {}) => ({
  ...{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', spec: { storageClassName } },
  metadata: { namespace, name, labels },
})
const database = (name: string) => ({ 'cnpg.io/cluster': name, 'cnpg.io/pvcRole': 'PG_DATA' })
const harbor = (component: string) => ({ 'app.kubernetes.io/instance': 'harbor', component })
const run = (scenario: Scenario) =>
  createHarness({
    function: migration,
    ...scenario,
    values: { cluster: { defaultStorageClass: 'usual' }, ...scenario.values },
  }).run()

test.each([
  ['git-server', 'git-server-data', {}, 'apps.git-server._rawValues.persistence.storageClass'],
  ['gitea', 'data-gitea-0', {}, 'apps.gitea._rawValues.global.storageClass'],
  ['gitea', 'gitea-backup', {}, 'apps.gitea._rawValues.giteaBackup.storageClassName'],
  ['gitea', 'a', database('gitea-db'), 'databases.gitea.storageClass'],
  ['harbor', 'a', harbor('redis'), 'apps.harbor._rawValues.persistence.persistentVolumeClaim.redis.storageClass'],
  ['harbor', 'a', harbor('trivy'), 'apps.harbor._rawValues.persistence.persistentVolumeClaim.trivy.storageClass'],
  ['harbor', 'a', database('harbor-otomi-db'), 'databases.harbor.storageClass'],
  ['keycloak', 'a', database('keycloak-db'), 'databases.keycloak.storageClass'],
  ['kfp', 'mysql-pv-claim', {}, 'apps.kubeflow-pipelines._rawValues.mysql.storage.storageClass'],
  [
    ...['monitoring', 'a', { 'operator.prometheus.io/name': 'po-prometheus' }],
    'apps.prometheus._rawValues.prometheus.prometheusSpec.storageSpec.volumeClaimTemplate.spec.storageClassName',
  ],
] as [string, string, object, string][])('pins the first claim for %s/%s %j', async (namespace, name, labels, path) => {
  const { values } = await run({
    objects: [claim(namespace, 'z', 'later', labels), claim(namespace, name, 'fast', labels)],
  })

  expect(get(values, path)).toBe('fast')
})

test('leaves the default class, an empty one and a chosen one alone', async () => {
  const objects = [
    claim('gitea', 'data-gitea-0', 'usual'),
    claim('gitea', 'gitea-backup', ''),
    claim('gitea', 'a', 'fast', database('gitea-db')),
  ]

  const { report } = await run({ objects, values: { databases: { gitea: { storageClass: 'chosen' } } } })

  expect(report.files.map(({ path }) => path)).toEqual(['env/settings/versions.yaml'])
})

test('fails where a claim cannot be read', async () => {
  expect((await run({ faults: [{ type: 'forbidden' }] })).report).toMatchObject({
    files: [],
    steps: [{ status: 'failed' }],
  })
})

test('keeps the rules', () => checkRules(migration, { objects: [claim('gitea', 'data-gitea-0', 'fast')] }))
