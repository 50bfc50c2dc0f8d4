import { command } from '../command.js'
import { changes, cluster, envDir, functions, local, output, stateNamespace } from './shared-flags.js'

export default command({
  usage: 'status',
  summary: "Show the repo's specVersion, the cluster's ledger and what is owed",
  flags: { envDir, changes, functions, local, ...cluster, stateNamespace, output },
  examples: ['status --env-dir ./values'],
  load: () => import('../commands/status.js'),
})
