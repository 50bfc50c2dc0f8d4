import { scaffold } from '../../authoring/scaffold.js'
import type { FunctionKind } from '../../authoring/templates.js'
import { printable } from '../../errors-and-logs/wording.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'
import { table } from '../tables.js'
import { printResult } from '../terminal.js'

export function run(options: Invocation & { kind: FunctionKind; changes?: string }, name: string): ExitCode {
  const report = scaffold(name, options.kind, options.changes)
  printResult(options.output, report, () => [
    table(
      ['FILE', 'CHANGE'],
      report.files.map(({ path, change }) => [path, change]),
    ),
    `Version ${report.version} runs ${report.name}. Replace the example in the function and its test, then run:`,
    report.commands.map((command) => `  ${printable(command)}`).join('\n'),
  ])
  return EXIT.done
}
