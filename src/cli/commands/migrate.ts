import { migrate } from '../../runner/migrate.js'
import type { MigrateOptions } from '../../runner/options.js'
import { awaitsSync, shortfallsOf } from '../../engine/report.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { exitCodeFor, migrationParagraphs } from '../report-text.js'
import { sameRunAs } from '../same-run.js'
import { printResult } from '../terminal.js'

export async function run(options: Invocation & MigrateOptions): Promise<ExitCode> {
  const report = await migrate(options)
  // Where both streams are one screen, the report says the same just below.
  const isOneScreen = options.output === 'table' && process.stdout.isTTY && process.stderr.isTTY
  for (const shortfall of isOneScreen ? [] : shortfallsOf(report)) options.logger.warn(shortfall)
  printResult(options.output, report, () =>
    migrationParagraphs(report, sameRunAs(options, 'migrate', ['--phase', 'after-sync'])),
  )
  const code = exitCodeFor(report, options.strict === true || options.signal.aborted)
  // These steps were asked for by name, so here they do not merely wait for their turn.
  const isLeft =
    options.phase === 'after-sync' &&
    (options.strict === true || options.signal.aborted) &&
    report.steps.some(awaitsSync)
  return code === EXIT.done && isLeft ? EXIT.attention : code
}
