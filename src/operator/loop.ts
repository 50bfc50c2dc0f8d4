import { setTimeout as sleep } from 'node:timers/promises'
import { requireHelmTools } from '../runner/helmfile.js'
import { loadFunctions, loadRegistry } from '../runner/load.js'
import { toolVersion } from '../runner/package-files.js'
import { requirePrograms } from '../runner/programs.js'
import { findAccess } from '../cluster/kubeconfig.js'
import { silentLogger } from '../errors-and-logs/logger.js'
import { serveEndpoints } from './endpoints.js'
import { Metrics, type PassResult } from './metrics.js'
import { Passes } from './pass.js'
import type { ReconcilerOptions } from './reconciler.js'

const DEFAULT_INTERVAL_MS = 60_000
const FIRST_RETRY_MS = 1000
// An incomplete step lists the whole cluster again, and its cause usually needs a person.
const LONGEST_RETRY_MS = { error: 300_000, incomplete: 3_600_000 }

export interface OperatorOptions extends ReconcilerOptions {
  /** How often to fetch. Default 60000. */
  intervalMs?: number | undefined
  /** How often to sweep again. Default: never. */
  sweepIntervalMs?: number | undefined
  /** Where to serve `/healthz`, `/readyz` and `/metrics`. */
  listen?: { host: string; port: number } | undefined
}

/** Runs until the signal is aborted. Rejects only for what no retry could mend, and then before the first pass. */
export async function runOperator(options: OperatorOptions): Promise<void> {
  const { intervalMs = DEFAULT_INTERVAL_MS, env = process.env, listen } = options
  const { logger = silentLogger, signal = new AbortController().signal } = options
  const metrics = new Metrics(toolVersion(), loadRegistry(options).newest)
  const passes = new Passes({ ...options, logger, signal }, metrics)
  let result: PassResult | undefined
  let endpoints: Awaited<ReturnType<typeof serveEndpoints>> | undefined

  /** A push may be the mend, so a long wait ends at the first new revision. */
  const waitUntil = async (time: number): Promise<void> => {
    do await sleep(Math.max(Math.min(intervalMs, time - Date.now()), 0), undefined, { signal }).catch(() => undefined)
    while (!signal.aborted && Date.now() + 10 < time && !(await passes.reconciler.hasNewRevision()))
  }

  try {
    await loadFunctions(options)
    findAccess(options, env)
    await requirePrograms(['git'], env)
    if (options.helmfile !== undefined) await requireHelmTools(env)
    endpoints = listen && (await serveEndpoints(listen, metrics, () => result !== undefined && result !== 'error'))
    logger.info(`Started specshift ${toolVersion()}${endpoints ? `, listening on port ${endpoints.port}` : ''}.`)

    for (let failures = 0; !signal.aborted;) {
      result = await passes.run()
      metrics.recordPass(result)
      failures = result === 'done' ? 0 : failures + 1
      const wait =
        result === 'done' ? intervalMs : Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS[result])
      await waitUntil(Math.min(Date.now() + wait, result === 'error' ? Infinity : passes.nextSweepAt))
    }
    logger.info('Stopped.')
  } finally {
    endpoints?.close()
    passes.reconciler.close()
  }
}
