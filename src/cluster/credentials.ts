import { KubeConfig } from '@kubernetes/client-node/dist/config.js'
import type { Agent, OutgoingHttpHeaders } from 'node:http'
import type { RequestOptions } from 'node:https'
import pTimeout from 'p-timeout'
import { messageOf, Refusal } from '../errors-and-logs/refusal.js'
import { readText } from '../yaml/read.js'
import type { Access } from './kubeconfig.js'

export interface Grant {
  headers: OutgoingHttpHeaders
  auth: string | null | undefined
  agent: Agent
}

// Long enough for a person to finish a plugin's browser login.
const PLUGIN_TIMEOUT_MS = 120_000

/** Holds one set of credentials and one connection pool, and renews them when the server rejects them. */
export class Credentials {
  private grant: Promise<Grant> | undefined
  private pool: { agent: Agent; identity: string } | undefined

  constructor(private readonly access: Access) {}

  current(): Promise<Grant> {
    return (this.grant ??= this.obtain().catch((error: unknown) => {
      this.grant = undefined
      // A JSON error quotes the plugin's output, which may be a token.
      const cause = messageOf(error).includes('JSON')
        ? 'the exec plugin did not print an ExecCredential'
        : messageOf(error).trim()
      throw new Refusal(
        `Cannot get credentials from the kubeconfig: ${cause}. Check that kubectl works with it.`,
        'credentials',
      )
    }))
  }

  /** Many requests may see the same rejection. Only the first one renews. */
  renew(rejected: Promise<Grant>): Promise<Grant> {
    if (this.grant === rejected) this.grant = undefined
    return this.current()
  }

  close(): void {
    this.pool?.agent.destroy()
  }

  private async obtain(): Promise<Grant> {
    const options: RequestOptions & { headers: OutgoingHttpHeaders } = { headers: {} }
    await pTimeout(this.kubeConfig().applyToHTTPSOptions(options), { milliseconds: PLUGIN_TIMEOUT_MS })
    const groups = this.access.user['as-groups']
    if (Array.isArray(groups))
      options.headers['Impersonate-Group'] = groups.filter((group) => typeof group === 'string')

    // The library makes a new agent each time, which would mean new TLS connections.
    const identity = String(options.cert)
    if (this.pool?.identity !== identity)
      this.pool = { agent: Object.assign(options.agent as Agent, { keepAlive: true }), identity }
    return { headers: options.headers, auth: options.auth, agent: this.pool.agent }
  }

  private kubeConfig(): KubeConfig {
    const { server, cluster, user } = this.access
    // The library knows no `tokenFile`, and refuses plain HTTP unless told to skip TLS checks.
    const token = typeof user.tokenFile === 'string' && user.tokenFile !== '' ? tokenIn(user.tokenFile) : user.token
    const insecure = server.startsWith('http:') || cluster['insecure-skip-tls-verify']
    const config = new KubeConfig()
    config.loadFromString(
      JSON.stringify({
        'current-context': 'chosen',
        contexts: [{ name: 'chosen', context: { cluster: 'chosen', user: 'chosen' } }],
        clusters: [{ name: 'chosen', cluster: { ...cluster, 'insecure-skip-tls-verify': insecure } }],
        users: [{ name: 'chosen', user: { ...user, token, exec: withExecInfo(user.exec) } }],
      }),
    )
    return config
  }
}

/** A file that is being rewritten can be empty. With no token, the rest of the run would be anonymous. */
function tokenIn(file: string): string {
  const token = readText(file).trim()
  if (token === '') throw new Refusal(`${file} holds no token`, 'credentials')
  return token
}

/** Plugins read the API version to answer in from this variable, which the library does not set. */
function withExecInfo(exec: unknown): unknown {
  if (typeof exec !== 'object' || exec === null) return undefined
  const { apiVersion, env, args } = exec as { apiVersion?: string; env?: unknown[] | null; args?: unknown[] | null }
  const info = JSON.stringify({ apiVersion, kind: 'ExecCredential', spec: { interactive: false } })
  return {
    ...exec,
    args: (args ?? []).map(String),
    env: [...(env ?? []), { name: 'KUBERNETES_EXEC_INFO', value: info }],
  }
}
