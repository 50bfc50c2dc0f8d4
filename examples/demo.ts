// Starts a real API server, breaks it the way long-lived clusters break, and migrates it with a values repo.
import { execa } from 'execa'
import { cpSync, mkdirSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { ControlPlane } from '../tests/support/control-plane.js'
import { findControlPlane } from '../tests/support/tools.js'

const { bin, reason } = await findControlPlane()
if (bin === undefined) {
  console.error(`The demo needs a control plane: ${reason}. Install micromamba, or set KUBEBUILDER_ASSETS.`)
  process.exit(2)
}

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

console.log('Starting etcd and kube-apiserver on loopback.')
const plane = await new ControlPlane(bin).start()
const cwd = join(plane.folder, 'demo')
const programs: Record<string, string[]> = {
  specshift: [process.execPath, resolve('dist/cli.js')],
  kubectl: [join(bin, 'kubectl')],
  git: ['git', '--no-pager', '-C', 'values', '-c', 'user.name=demo', '-c', 'user.email=demo@example.com'],
}

function run([program, ...args]: string[]) {
  const [file, ...first] = programs[program]
  const env = { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: plane.kubeconfig, COLUMNS: '110' }
  return execa(file, [...first, ...args], { cwd, env, extendEnv: false, all: true, reject: false })
}

async function show(heading: string, command: string[], expectedExit = 0) {
  console.log(
    `\n# ${heading}\n$ ${command.map((word) => (word.length > 60 ? `${word.slice(0, 24)}…` : word)).join(' ')}`,
  )
  const { all, exitCode } = await run(command)
  console.log(all)
  if (exitCode !== expectedExit) throw new Error(`${command[0]} exited with ${exitCode}, not ${expectedExit}`)
}

try {
  mkdirSync(cwd)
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
} finally {
  await plane.stop()
}
