import { stringify } from 'lossless-json'
import { loadRegistry } from '../../runner/load.js'
import { requireEnvDir } from '../../runner/migrate.js'
import type { MigrateOptions } from '../../runner/options.js'
import { openRepo } from '../../runner/read-values.js'
import { printable } from '../../errors-and-logs/wording.js'
import { toYaml } from '../../yaml/document.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'

export function run(options: Invocation & MigrateOptions & { showSecrets?: boolean }): ExitCode {
  const repo = openRepo(requireEnvDir(options.envDir), loadRegistry(options))
  const tree = options.showSecrets ? (repo.get([]) ?? {}) : repo.getMasked()
  process.stdout.write(options.output === 'json' ? `${printable(stringify(tree, null, 2) ?? '')}\n` : toYaml(tree))
  return EXIT.done
}
