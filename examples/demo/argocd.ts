// A real Argo CD Application fails on a leftover annotation, and version 72 brings it back to Synced.
import { ArgoCd } from '../../tests/support/argocd/argocd.js'
import { findPrograms } from '../../tests/support/tools.js'
import { needed, type Stage } from './stage.js'

const dashboards = (annotations?: object) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'dashboards', namespace: 'default', annotations },
  data: { 'overview.json': 'x'.repeat(200_000) },
})
const columns = 'NAME:.metadata.name,STATUS:.status.sync.status,LAST-SYNC:.status.operationState.phase'
const status = ['kubectl', 'get', 'applications', '-n', 'argocd', `-o=custom-columns=${columns}`]

export async function argoCdDemo({ plane, show }: Stage) {
  const argocdBin = needed(await findPrograms('argocd-3.4.3'))
  const redisBin = needed(await findPrograms('redis'))
  console.log('Starting Argo CD, in a network namespace that has only loopback.')
  const argo = new ArgoCd(plane, { argocdBin, redisBin })
  try {
    await argo.start()
    await argo.deploy('monitoring', [dashboards()])
    await argo.untilSynced('monitoring')
    await show('Argo CD applied 200 KB client-side, and so copied it into an annotation.', status)

    await argo.patch('monitoring', { spec: { syncPolicy: { syncOptions: ['ServerSideApply=true'] } } })
    await argo.commit('monitoring', [dashboards({ 'example.com/runbook': 'y'.repeat(70_000) })])
    await argo.untilFailed('monitoring')
    await show('Server-side apply is on now, but the old copy leaves no room for a new annotation.', status)
    await show('The cause.', ['specshift', 'scan'])
    await show('Version 72.', ['specshift', 'migrate', '--cluster-only', '--wait', '--backup-dir', 'backups'])
    await show('Synced, with no further step.', status)
  } finally {
    await argo.stop()
  }
}
