import { modeFor } from '../engine/guard.js'
import type { MigrationReport } from '../engine/report.js'
import { runMigration, type RunRequest } from '../engine/run.js'
import { silentLogger } from '../errors-and-logs/logger.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { loadSchema } from '../values/schema.js'
import { ClusterSession } from './cluster-session.js'
import { loadFunctions, loadRegistry } from './load.js'
import { DEFAULT_CONCURRENCY, type MigrateOptions } from './options.js'
import { toolVersion } from './package-files.js'
import { openStore } from './read-values.js'

/**
 * Takes a values repo and its cluster to the newest version of the registry. Throws a `Refusal` where it cannot
 * start; once it has started, each step's fate is in the report.
 */
export function migrate(options: MigrateOptions): Promise<MigrationReport> {
  return migrateWith(options, {})
}

/** `migrate`, with the parts of a run that only bootstrap and the operator set. */
export async function migrateWith(options: MigrateOptions, extras: Partial<RunRequest>): Promise<MigrationReport> {
  const { env = process.env, logger = silentLogger, signal = new AbortController().signal } = options
  const mode = extras.mode ?? modeFor(options, env)
  const { to, assumeEmptyCluster, phase, repeat, strict, settings, stepTimeoutMs, verify } = options
  if (options.clusterOnly && verify !== undefined)
    throw new Refusal('--verify checks a values repo, which --cluster-only leaves out. Drop one of them.', 'bad-option')
  const session = new ClusterSession(options, mode)
  const request: RunRequest = {
    registry: loadRegistry(options),
    functions: await loadFunctions(options),
    store: options.clusterOnly
      ? undefined
      : (extras.store ?? openStore(requireEnvDir(options.envDir), { env, logger })),
    validate: options.schema === undefined ? undefined : await loadSchema(options.schema),
    verify: verify === undefined ? undefined : (await import('./verify.js')).verifier(verify, { env, signal }),
    connect: (runLogger) => session.connect(runLogger),
    ...{ to, assumeEmptyCluster, phase, repeat, strict, settings, stepTimeoutMs },
    concurrency: options.concurrency ?? DEFAULT_CONCURRENCY,
    toolVersion: toolVersion(),
    mode,
    logger,
    signal,
    ...extras,
  }
  return session.during(() => runMigration(request))
}

export function requireEnvDir(envDir: string | undefined): string {
  if (envDir) return envDir
  throw new Refusal('No values repo is named. Pass --env-dir or set ENV_DIR.', 'bad-option')
}
