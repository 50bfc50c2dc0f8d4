import { migrate } from '../../runner/migrate.js'
import type { MigrateOptions } from '../../runner/options.js'
import { shortfallsOf } from '../../engine/report.js'
import type { ExitCode, Invocation } from '../invocation.js'
import { exitCodeFor, migrationParagraphs } from '../report-text.js'
import { printResult } from '../terminal.js'

export async function run(options: Invocation & MigrateOptions & { strict?: boolean }): Promise<ExitCode> {
  const report = await migrate(options)
  for (const shortfall of shortfallsOf(report)) options.logger.warn(shortfall)
  printResult(options.output, report, () => migrationParagraphs(report))
  return exitCodeFor(report, options.strict === true || options.signal.aborted)
}
