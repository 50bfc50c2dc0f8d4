import { existsSync } from 'node:fs'
import { isIPv6 } from 'node:net'
import { delimiter, dirname, join, resolve } from 'node:path'
import { Refusal } from '../errors-and-logs/refusal.js'
import { didYouMean } from '../errors-and-logs/wording.js'
import { readYaml } from '../yaml/read.js'
import { childOf, isMap, type Value, type ValueMap } from '../yaml/value.js'

export type Environment = Readonly<Record<string, string | undefined>>

export interface KubeconfigChoice {
  kubeconfig?: string | undefined
  context?: string | undefined
}

/** The cluster and user of one context, in kubeconfig's own keys, with absolute paths. */
export interface Access {
  server: string
  /** The name of the context in use. A pod's service account has none. */
  context: string | undefined
  /** The kubeconfig's files as absolute paths, in order of precedence. A pod's service account has none. */
  files: string[]
  cluster: ValueMap
  user: ValueMap
}

const SERVICE_ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount'
const PATH_KEYS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile']

/** Picks the source as kubectl does, except that there is no default address. */
export function findAccess({ kubeconfig, context }: KubeconfigChoice, env: Environment): Access {
  if (kubeconfig !== undefined) {
    if (!existsSync(kubeconfig))
      throw new Refusal(`The kubeconfig ${kubeconfig} does not exist. Correct --kubeconfig.`, 'credentials')
    return select([kubeconfig], context)
  }
  const home = env.HOME ?? env.USERPROFILE
  const candidates = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : home ? [join(home, '.kube', 'config')] : []
  const files = candidates.filter((file) => file !== '' && existsSync(file))
  if (files.length > 0) return select(files, context)

  const inCluster = env.KUBECONFIG || context !== undefined ? undefined : inClusterAccess(env)
  if (inCluster) return inCluster
  throw new Refusal(
    `No kubeconfig found${candidates.length > 0 ? ` at ${candidates.join(', ')}` : ''}. Pass --kubeconfig or set KUBECONFIG. ` +
      'To work on the values alone, pass --local.',
    'credentials',
  )
}

function select(files: string[], wanted: string | undefined): Access {
  const configs = files.map((file) => ({ file, config: readYaml(file) }))
  const named = (kind: string): { name: Value | undefined; fields: ValueMap }[] =>
    configs.flatMap(({ file, config }) => {
      const items = childOf(config, `${kind}s`)
      return (Array.isArray(items) ? items : []).map((item) => ({
        name: childOf(item, 'name'),
        fields: withAbsolutePaths(childOf(item, kind), dirname(file)),
      }))
    })
  // As in kubectl, the first file that has a name wins.
  const lookUp = (kind: string, name: Value | undefined): ValueMap => {
    const items = named(kind)
    const found = items.find((item) => item.name === name)
    if (found) return found.fields
    const text = typeof name === 'string' ? name : ''
    const hint = didYouMean(
      text,
      items.flatMap((item) => (typeof item.name === 'string' ? [item.name] : [])),
    )
    throw new Refusal(
      `The kubeconfig ${files.join(', ')} has no ${kind} "${text}".${hint || ' Correct it, or pass another --context.'}`,
      'credentials',
    )
  }

  const name = wanted ?? configs.map(({ config }) => childOf(config, 'current-context')).find(Boolean)
  if (!name || typeof name !== 'string')
    throw new Refusal(`The kubeconfig ${files.join(', ')} has no current context. Pass --context.`, 'credentials')
  const context = lookUp('context', name)
  const cluster = lookUp('cluster', context.cluster)
  const { server } = cluster
  if (typeof server !== 'string' || !/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new Refusal(
      `The kubeconfig ${files.join(', ')} has no valid server address for this context. Set one that starts with https://.`,
      'credentials',
    )
  }
  const user = context.user ? lookUp('user', context.user) : {}
  return { server, context: name, files: files.map((file) => resolve(file)), cluster, user }
}

function withAbsolutePaths(fields: Value | undefined, folder: string): ValueMap {
  const result = isMap(fields) ? { ...fields } : {}
  for (const key of PATH_KEYS) {
    const path = result[key]
    if (typeof path === 'string' && path !== '') result[key] = resolve(folder, path)
  }
  const { exec } = result
  if (isMap(exec) && typeof exec.command === 'string' && exec.command.includes('/')) {
    result.exec = { ...exec, command: resolve(folder, exec.command) }
  }
  return result
}

function inClusterAccess(env: Environment): Access | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env
  const folder = env.SPECSHIFT_SERVICE_ACCOUNT_DIR ?? SERVICE_ACCOUNT_FOLDER
  const tokenFile = join(folder, 'token')
  if (!host || !port || !existsSync(tokenFile)) return undefined
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`
  const cluster = { server, 'certificate-authority': join(folder, 'ca.crt') }
  return { server, context: undefined, files: [], cluster, user: { tokenFile } }
}
