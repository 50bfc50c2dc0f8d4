import { modeFor } from '../../engine/guard.js'
import { forgetStep, markThrough } from '../../engine/ledger-edits.js'
import type { Ledger } from '../../engine/ledger.js'
import { count, printable } from '../../errors-and-logs/wording.js'
import { ClusterSession } from '../../runner/cluster-session.js'
import { loadFunctions, loadRegistry } from '../../runner/load.js'
import type { ClusterOptions, RegistryOptions } from '../../runner/options.js'
import { toolVersion } from '../../runner/package-files.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { clusterLine } from '../report-text.js'
import { printResult } from '../terminal.js'

type Options = Invocation & ClusterOptions & { dryRun?: true | 'server' }

export async function mark(options: Options & RegistryOptions & { through: number }): Promise<ExitCode> {
  const request = {
    registry: loadRegistry(options),
    functions: await loadFunctions(options),
    toolVersion: toolVersion(),
  }
  return edit(options, 'marked as done', (ledger, dryRun) =>
    markThrough(ledger, options.through, { ...request, dryRun }),
  )
}

export function forget(options: Options, id: string): Promise<ExitCode> {
  return edit(options, 'owed again', async (ledger, dryRun) => {
    await forgetStep(ledger, id, dryRun)
    return [id]
  })
}

async function edit(
  options: Options,
  effect: string,
  change: (ledger: Ledger, dryRun: boolean) => Promise<string[]>,
): Promise<ExitCode> {
  const dryRun = options.dryRun !== undefined
  const session = new ClusterSession(options, modeFor({ dryRun: dryRun && 'server' }, process.env))
  const report = await session.during(async () => {
    const { ledger, name } = await session.connect()
    return { cluster: name, dryRun, steps: await change(ledger, dryRun) }
  })
  printResult(options.output, report, () => [
    printable(report.steps.join('\n')),
    clusterLine(report.cluster),
    `${count(report.steps.length, 'step')} ${dryRun ? 'would be' : 'now'} ${effect}.`,
  ])
  return EXIT.done
}
