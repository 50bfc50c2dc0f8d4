import { Command } from 'commander'
import { toolVersion } from '../runner/package-files.js'
import type { CommandSpec } from './command.js'
import { optionsIn, valuesOf } from './flag-types.js'
import { terminalLogger } from './terminal.js'
import bootstrap from './usage/bootstrap.js'
import check from './usage/check.js'
import lint from './usage/lint.js'
import migrate from './usage/migrate.js'
import newVersion from './usage/new.js'
import operator from './usage/operator.js'
import restore from './usage/restore.js'
import scan from './usage/scan.js'
import status from './usage/status.js'
import sweep from './usage/sweep.js'
import values from './usage/values.js'

const COMMANDS = [migrate, status, values, scan, sweep, restore, check, bootstrap, operator, lint, newVersion]

export function buildProgram(): Command {
  const program = new Command('specshift')
    .description("Takes a Kubernetes platform's values repo and its cluster to the newest specVersion.")
    .version(toolVersion())
    .addHelpText(
      'after',
      '\nExit codes: 0 done, 1 something needs attention, 2 refused or could not run.\n\nExample:\n  specshift migrate --help',
    )
    .exitOverride()
  for (const spec of COMMANDS) {
    const command = program.command(spec.usage).description(spec.summary)
    for (const option of optionsIn(spec.flags)) command.addOption(option)
    command.addHelpText('after', `\nExamples:\n${spec.examples.map((example) => `  specshift ${example}`).join('\n')}`)
    command.action(() => invoke(spec, command))
  }
  return program
}

async function invoke(spec: CommandSpec, command: Command): Promise<void> {
  const stop = new AbortController()
  for (const name of spec.stopsGently ? ['SIGINT', 'SIGTERM'] : []) process.once(name, () => stop.abort())
  const given = valuesOf(spec.flags, command.opts())
  if (spec.streams || given.clusterOnly) (await import('node:v8')).setFlagsFromString('--optimize-for-size')
  const logger = terminalLogger()
  const invocation = { ...given, logger, signal: stop.signal }
  try {
    process.exitCode = await (await spec.load()).run(invocation as never, ...(command.processedArgs as never[]))
  } finally {
    logger.clearProgress()
  }
}
