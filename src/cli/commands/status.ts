import { ClusterSession } from '../../runner/cluster-session.js'
import { loadFunctions, loadRegistry } from '../../runner/load.js'
import { requireEnvDir } from '../../runner/migrate.js'
import type { MigrateOptions } from '../../runner/options.js'
import { modeFor } from '../../engine/guard.js'
import { clusterStatus, type ClusterStatus, valuesStatus, type ValuesStatus } from '../../engine/status.js'
import { DiskStore } from '../../values/disk/disk-store.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { paragraph, table, verdict } from '../tables.js'
import { printResult } from '../terminal.js'

export async function run(options: Invocation & MigrateOptions): Promise<ExitCode> {
  const { envDir, logger } = options
  const mode = modeFor(options, process.env)
  const registry = loadRegistry(options)
  const functions = await loadFunctions(options)
  const isOffline = mode.cluster === 'none'
  const values = envDir || isOffline ? valuesStatus(new DiskStore(requireEnvDir(envDir), logger), registry) : null
  const session = new ClusterSession(options, mode)
  const cluster = isOffline
    ? null
    : await session.during(async () => clusterStatus((await session.connect()).ledger, registry, functions, logger))

  const valuesAreOwed = values !== null && (values.interrupted || values.pending.length + values.deferred.length > 0)
  const isOwed = valuesAreOwed || (cluster?.owed.length ?? 0) > 0
  printResult(options.output, { newest: registry.newest, values, cluster }, () => [
    paragraph(values ? describeValues(values, registry.newest) : 'Values: not looked at. Pass --env-dir.'),
    ...(cluster ? describeCluster(cluster) : [`Cluster: not looked at, because of ${mode.offlineBecause ?? ''}.`]),
    isOwed
      ? `Next: run "specshift migrate${values ? '' : ' --cluster-only'}".`
      : cluster && values
        ? 'Nothing is owed.'
        : false,
  ])
  return EXIT.done
}

function describeValues({ specVersion, pending, deferred, interrupted }: ValuesStatus, newest: number): string {
  return [
    `Values: specVersion ${specVersion} of ${newest}.`,
    ...(pending.length > 0 ? [`Pending: ${pending.join(', ')}.`] : []),
    ...(deferred.length > 0 ? [`Deferred until a connected run: ${deferred.join(', ')}.`] : []),
    ...(interrupted ? ['A write was cut short, and the next run will finish it.'] : []),
  ].join(' ')
}

function describeCluster({ steps }: ClusterStatus): (string | false)[] {
  const rows = steps.map(({ version, name, status, time = '' }) => [String(version), name, verdict(status), time])
  return [
    table(['VERSION', 'CLUSTER STEP', 'STATUS', 'RECORDED'], rows),
    steps.flatMap(({ failures = [] }) => failures.map((failure) => paragraph(failure))).join('\n'),
  ]
}
