import { stringify } from 'lossless-json'
import { loadRegistry } from '../../api/load.js'
import { requireEnvDir } from '../../api/migrate.js'
import type { MigrateOptions } from '../../api/options.js'
import { openRepo } from '../../api/read-values.js'
import { printable } from '../../messages/wording.js'
import { toYaml } from '../../yaml/document.js'
import { EXIT, type ExitCode, type Invocation } from '../invocation.js'

export function run(options: Invocation & MigrateOptions & { showSecrets?: boolean }): ExitCode {
  const repo = openRepo(requireEnvDir(options.envDir), loadRegistry(options))
  const tree = options.showSecrets ? (repo.get([]) ?? {}) : repo.getMasked()
  process.stdout.write(options.output === 'json' ? `${printable(stringify(tree, null, 2) ?? '')}\n` : toYaml(tree))
  return EXIT.done
}
