import type { Backup } from '../annotations/backup.js'
import type { ObjectReport } from '../annotations/object-report.js'
import type { StripOptions } from '../annotations/strip.js'
import type { Cluster, ClusterReader } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import type { Values } from './values/values-view.js'

export interface ValuesContext {
  values: Values
  logger: Logger
}

export interface DiscoveryContext extends ValuesContext {
  cluster: ClusterReader
}

export interface ClusterContext {
  cluster: Cluster
  options: {
    /** The server checks each write and stores none. */
    dryRun: boolean
    /** How many objects to work on at once. */
    concurrency: number
    /** @internal */
    backup: Backup
    /** @internal */
    reasonToKeep?: StripOptions['reasonToKeep']
  }
  logger: Logger
  signal: AbortSignal
}

/** What became of one object. */
export type ObjectResult = Pick<ObjectReport, 'kind' | 'name'> &
  Partial<Omit<ObjectReport, 'namespace'>> & { namespace?: string | null | undefined }

/** A failed object or a problem leaves the step owed. */
export interface ClusterResult {
  objects?: ObjectResult[]
  problems?: string[]
}

export interface ValuesFunction {
  kind: 'values'
  run(context: ValuesContext): void | Promise<void>
}

export interface DiscoveryFunction {
  kind: 'discovery'
  run(context: DiscoveryContext): void | Promise<void>
}

export interface ClusterFunction {
  kind: 'cluster'
  run(context: ClusterContext): Promise<ClusterResult | undefined> | Promise<void>
}

export type MigrationFunction = ValuesFunction | DiscoveryFunction | ClusterFunction
export type FunctionTable = ReadonlyMap<string, MigrationFunction>

/** Edits the values. It runs with or without a cluster. */
export function defineValuesFunction(run: ValuesFunction['run']): ValuesFunction {
  return { kind: 'values', run }
}

/** Edits the values from what it reads in the cluster. With no cluster, it is deferred. */
export function defineDiscoveryFunction(run: DiscoveryFunction['run']): DiscoveryFunction {
  return { kind: 'discovery', run }
}

/** Changes the cluster. It must write nothing on an empty cluster, and nothing on a second run. */
export function defineClusterFunction(run: ClusterFunction['run']): ClusterFunction {
  return { kind: 'cluster', run }
}

/** The migration functions among a module's exports. A bare function is a values function. */
export function functionsAmong(exported: object): Map<string, MigrationFunction> {
  const table = new Map<string, MigrationFunction>()
  for (const [name, value] of Object.entries(exported) as [string, unknown][]) {
    const { kind, run } = (value ?? {}) as Partial<MigrationFunction>
    if (typeof value === 'function') table.set(name, defineValuesFunction(value as ValuesFunction['run']))
    else if (typeof run === 'function' && ['values', 'discovery', 'cluster'].includes(kind ?? ''))
      table.set(name, value as MigrationFunction)
  }
  return table
}
