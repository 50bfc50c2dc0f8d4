import { expect, test } from '@jest/globals'
import { load } from 'js-yaml'
import { readFileSync } from 'node:fs'
import { ARGO_API } from '../support/argocd/argocd.js'
import { describeArgoCd } from '../support/argocd/suite.js'
import { json, statuses } from '../support/cli.js'
import { eventually } from '../support/eventually.js'
import { fileWith } from '../support/folders.js'
import { configMap, crd, filler, newNamespace } from '../support/objects.js'
import { CHART, documented, runJob } from './kubelet.js'

describeArgoCd(
  'the chart',
  (plane, argo) => {
    test('--applier argocd passes nothing that Argo CD cannot sync', async () => {
      const manifests = (mapBytes: number, crdBytes: number) => [
        configMap('default', 'full', { a: filler(mapBytes) }),
        crd('things', { bytes: crdBytes }),
      ]
      const largest = async (applier: string) => {
        const file = fileWith({ apiVersion: 'v1', kind: 'List', items: manifests(0, 0) })
        const [map, definition] = (await json(['check', '--applier', applier, '-f', file])).objects
        return manifests(map.headroomBytes, definition.headroomBytes)
      }

      await argo.deploy('a'.repeat(63), await largest('kubectl'))
      await argo.untilFailed('a'.repeat(63), /ConfigMap "full" is invalid: metadata.annotations: Too long/)

      await argo.commit('a'.repeat(63), await largest('argocd'))
      await argo.untilSynced('a'.repeat(63))
    })

    test('the hooks run as PreSync and PostSync, and the first one cures a wedged Application', async () => {
      const dashboards = (bytes: number, annotations = {}) => [
        configMap('default', 'dashboards', { a: filler(bytes) }, annotations),
      ]
      await argo.deploy('wedged', dashboards(200_000))
      await argo.untilSynced('wedged')
      await argo.commit('wedged', dashboards(280_000))
      await argo.untilFailed('wedged')
      const namespace = await newNamespace(plane)
      const application = argo.application('specshift', { destination: { name: 'in-cluster', namespace } })
      const sweep = { namespace: 'default', enableArgocdSsa: true, wait: true }
      Object.assign(application.spec.source, { helm: { valuesObject: { sweep } } })
      await argo.commit('specshift', CHART)
      await plane.request('POST', `${ARGO_API}/applications`, application)

      const before = await runJob(plane, namespace, 'specshift-migrate')
      expect(statuses(before.report)).toContain('72 applied')
      await argo.untilSynced('wedged')
      await before.complete()
      await (await runJob(plane, namespace, 'specshift-after-sync')).complete()

      const { status } = await argo.untilSynced('specshift')
      const kindsIn = (phase: string) =>
        status.operationState.syncResult.resources.flatMap(({ syncPhase, kind }: any) =>
          syncPhase === phase ? kind : [],
        )
      const hook = ['ClusterRole', 'ClusterRoleBinding', 'Job', 'Role', 'RoleBinding', 'ServiceAccount']
      expect(['PreSync', 'Sync', 'PostSync'].map((phase) => kindsIn(phase).sort())).toEqual([hook, ['ConfigMap'], hook])
      expect(status.operationState.phase).toBe('Succeeded')
    })

    test("the docs' ApplicationSet gives each cluster its own folder and branch", async () => {
      const tlsClientConfig = { caData: readFileSync(plane.caFile, 'base64') }
      const servers = { east: 'https://kubernetes.default.svc', west: plane.server }
      for (const [name, server] of Object.entries(servers)) {
        await plane.request('POST', '/api/v1/namespaces/argocd/secrets', {
          metadata: { name, labels: { 'argocd.argoproj.io/secret-type': 'cluster', specshift: 'enabled' } },
          stringData: { name, server, config: JSON.stringify({ bearerToken: plane.token, tlsClientConfig }) },
        })
      }
      await argo.commit('platform', CHART)
      const fleet: any = load(documented('kind: ApplicationSet'))
      const { source, destination } = fleet.spec.template.spec
      Object.assign(source, argo.application('platform').spec.source)
      // Both clusters are this one server.
      destination.namespace = '{{.name}}'

      await plane.request('POST', `${ARGO_API}/applicationsets`, fleet)

      for (const name of Object.keys(servers)) {
        const path = `/apis/apps/v1/namespaces/${name}/deployments/specshift-operator`
        const { spec } = await eventually(() => plane.request('GET', path))
        expect(spec.template.spec.containers[0].args).toEqual(
          expect.arrayContaining([`--git-path=clusters/${name}`, `--git-propose-branch=specshift/${name}`]),
        )
      }
    })
  },
  { applicationSets: true, needsHelm: true },
)
