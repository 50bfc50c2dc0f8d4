import { createHash } from 'node:crypto'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { FileBackup } from '../annotations/backup.js'
import { hasReason } from '../cluster/api-error.js'
import { ApiClient } from '../cluster/client.js'
import { clusterUid } from '../cluster/identity.js'
import { findAccess } from '../cluster/kubeconfig.js'
import type { Connection } from '../engine/connection.js'
import { type Mode, requireCluster } from '../engine/guard.js'
import { DEFAULT_STATE_NAMESPACE, Ledger } from '../engine/ledger.js'
import type { ClusterOptions } from './options.js'
import { toolVersion } from './package-files.js'

const DEFAULT_TIMEOUT_MS = 30_000

/** One command's use of a cluster. Nothing is read, not even the kubeconfig, until a method asks for it. */
export class ClusterSession {
  private opened: ApiClient | undefined
  private backup: FileBackup | undefined

  constructor(
    private readonly options: ClusterOptions,
    private readonly mode: Mode,
  ) {}

  get backupDir(): string {
    const { backupDir, env = process.env } = this.options
    return (
      backupDir ?? join(env.XDG_STATE_HOME || join(env.HOME || homedir(), '.local', 'state'), 'specshift', 'backups')
    )
  }

  async client(): Promise<ApiClient> {
    if (this.opened) return this.opened
    requireCluster(this.mode)
    const { env = process.env, requestTimeoutMs = DEFAULT_TIMEOUT_MS, qps, signal } = this.options
    const access = findAccess(this.options, env)
    const { HttpTransport } = await import('../cluster/http-transport.js')
    const transport = new HttpTransport(access, requestTimeoutMs, `specshift/${toolVersion()}`)
    return (this.opened = new ApiClient(transport, { dryRun: this.mode.cluster === 'preview', qps, signal }))
  }

  async connect(): Promise<Connection> {
    const cluster = await this.client()
    const uid = await clusterUid(cluster)
    const ledger = new Ledger(cluster, uid, this.options.stateNamespace ?? DEFAULT_STATE_NAMESPACE)
    return { cluster, ledger, backup: this.openBackup(uid) }
  }

  /**
   * The names that this cluster's backups are filed under, best first. Someone whose rights end at one namespace
   * cannot read the cluster's UID, and goes by its address.
   */
  async clusterIds(): Promise<[string, ...string[]]> {
    const client = await this.client()
    const byAddress = `server-${createHash('sha256').update(client.transport.server).digest('hex').slice(0, 16)}`
    try {
      return [await clusterUid(client), byAddress]
    } catch (error) {
      if (hasReason(error, 'forbidden')) return [byAddress]
      throw error
    }
  }

  openBackup(clusterId: string): FileBackup {
    return (this.backup ??= new FileBackup(this.backupDir, clusterId))
  }

  /** Closes the connections and the backup when the work ends. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work()
    } finally {
      this.opened?.transport.close()
      this.backup?.close()
    }
  }
}
