import type { Logger } from '../errors-and-logs/logger.js'

export interface RegistryOptions {
  /** The registry file. Default: the one that ships with specshift. */
  changes?: string | undefined
  /** Custom functions by name, such as a module's exports, or the path of that module. The built-in ones stay. */
  functions?: object | string | undefined
}

export interface ClusterOptions {
  kubeconfig?: string | undefined
  context?: string | undefined
  /** For each request. Default 30000; 0 is none. */
  requestTimeoutMs?: number | undefined
  /** Where the ledger is kept. Default `specshift`. */
  stateNamespace?: string | undefined
  /** Default: `specshift/backups` under the XDG state directory. */
  backupDir?: string | undefined
  /** How many objects are patched at once. */
  concurrency?: number | undefined
  /** The most requests a second. */
  qps?: number | undefined
  /** Where `DISABLE_SYNC`, `KUBECONFIG` and the like are read. Default `process.env`. */
  env?: Readonly<Record<string, string | undefined>> | undefined
  logger?: Logger | undefined
  /** Stops the run after the write in hand. */
  signal?: AbortSignal | undefined
}

export interface MigrateOptions extends RegistryOptions, ClusterOptions {
  /** The root of the values repo. Needed unless `clusterOnly` is set. */
  envDir?: string | undefined
  /** A JSON Schema file that the migrated values must meet before they are written. */
  schema?: string | undefined
  /** Default: the registry's newest version. */
  to?: number | undefined
  /** `true` touches nothing and builds no client. `'server'` reads the cluster and lets it check each write. */
  dryRun?: boolean | 'server' | undefined
  /** Migrates the files and builds no client. */
  local?: boolean | undefined
  clusterOnly?: boolean | undefined
  /** With no cluster access, runs discovery functions against an empty cluster and does not defer them. */
  assumeEmptyCluster?: boolean | undefined
}
