import { expect } from '@jest/globals'
import { execa } from 'execa'
import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { cleanEnv, json } from '../support/cli.js'
import type { ControlPlane } from '../support/control-plane.js'
import { eventually } from '../support/eventually.js'
import { folderWith, writeFiles } from '../support/folders.js'

export const CHART = 'charts/specshift'

export const helm = (kubeconfig: string, ...args: string[]) =>
  execa('helm', args, { env: cleanEnv({ KUBECONFIG: kubeconfig }), extendEnv: false })

/** The first block of the chart's page that holds this text. */
export const documented = (text: string) =>
  [...readFileSync('docs/chart.md', 'utf8').matchAll(/```\w+\n(.*?)```/gs)].find(([block]) => block.includes(text))![1]

/** A volume as a kubelet lays it out, with each file a link into a hidden folder. */
async function mount(plane: ControlPlane, namespace: string, { configMap, secret }: any): Promise<string> {
  const folder = folderWith()
  if (!configMap && !secret) return folder
  const path = configMap ? `configmaps/${configMap.name}` : `secrets/${secret.secretName}`
  const { data } = await plane.request('GET', `/api/v1/namespaces/${namespace}/${path}`)
  symlinkSync('..first', join(folder, '..data'))
  for (const [name, content] of Object.entries<string>(data)) {
    writeFiles(folder, { [`..first/${name}`]: Buffer.from(content, secret ? 'base64' : 'utf8') })
    symlinkSync(`..data/${name}`, join(folder, name))
  }
  return folder
}

/** What a workload's pod would run, with its token, its variables, and folders in place of its mounts. */
export async function podOf(plane: ControlPlane, { metadata: { namespace }, spec }: any) {
  const { serviceAccountName, containers, volumes } = spec.template.spec
  const mounts: Record<string, string> = {}
  for (const { name, mountPath } of containers[0].volumeMounts) {
    const volume = volumes.find((candidate: any) => candidate.name === name)
    // The tests' own files are under /tmp.
    if (mountPath !== '/tmp') mounts[mountPath] = await mount(plane, namespace, volume)
  }
  const mounted = (text: string) =>
    Object.entries(mounts).reduce((result, [path, to]) => result.replace(RegExp(`(?<=^|=)${path}`), to), text)

  const token = (await plane.kubectl(['create', 'token', '-n', namespace, serviceAccountName])).stdout
  const can = async (verb: string, resource: string) => {
    const args = ['auth', 'can-i', '--token', token, '-n', namespace, verb, resource]
    return (await plane.kubectl(args, '', { reject: false })).stdout === 'yes'
  }
  await eventually(async () => expect([await can('create', 'cm'), await can('list', 'crds')]).toEqual([true, true]))
  const env: Record<string, string> = {
    ...Object.fromEntries(containers[0].env.map(({ name, value }: any) => [name, mounted(value)])),
    ...{ HOME: folderWith(), KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(plane.port) },
    SPECSHIFT_SERVICE_ACCOUNT_DIR: folderWith({ token, 'ca.crt': readFileSync(plane.caFile) }),
  }
  return { args: containers[0].args.map(mounted) as string[], env, mounts, can }
}

/** Waits for the Job and runs its command. `complete` then tells whoever waits for it. */
export async function runJob(plane: ControlPlane, namespace: string, name: string) {
  const path = `/apis/batch/v1/namespaces/${namespace}/jobs/${name}`
  const pod = await podOf(plane, await eventually(() => plane.request('GET', path)))
  const report = await json(pod.args, 0, { env: pod.env })
  const now = new Date().toISOString()
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }))
  const status = { startTime: now, completionTime: now, succeeded: 1, conditions }
  const complete = () => plane.request('PATCH', `${path}/status`, { status }, 'application/merge-patch+json')
  return { ...pod, report, complete }
}
