// Breaks a cluster the way long-lived clusters break, and migrates it with a values repo.
import { cpSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Stage } from './stage.js'

const dashboards = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'dashboards' },
  data: { 'overview.json': 'x'.repeat(255_000) },
}
const claim = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { namespace: 'gitea', name: 'data-gitea-0' },
  spec: { storageClassName: 'fast-ssd', accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
}
const annotate = ['annotate', 'configmap', 'dashboards', `example.com/runbook=${'y'.repeat(8000)}`]

export async function valuesDemo({ plane, cwd, run, show }: Stage) {
  cpSync('examples/values-at-68', join(cwd, 'values'), { recursive: true })
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Values at 68']]) await run(['git', ...args])
  writeFileSync(join(cwd, 'dashboards.json'), JSON.stringify(dashboards))
  await plane.kubectl(['create', 'namespace', 'gitea'])
  await plane.kubectl(['create', '-f', '-'], claim)

  await show('Client-side apply copies a 255 KB manifest into an annotation.', [
    'kubectl',
    'apply',
    '-f',
    'dashboards.json',
  ])
  await show('Now there is no room for another one.', ['kubectl', ...annotate], 1)
  await show('Before: the cause, and the cure.', ['specshift', 'scan'])
  await show('Migrate the values and the cluster.', [
    'specshift',
    'migrate',
    '--env-dir',
    'values',
    '--backup-dir',
    'backups',
  ])
  await show('Only the lines that had to change.', ['git', 'diff'])
  await show('After: the same write succeeds.', ['kubectl', ...annotate])
  await show('Nothing is near the limit.', ['specshift', 'scan'])
  await show('Both records agree.', ['specshift', 'status', '--env-dir', 'values'])
}
