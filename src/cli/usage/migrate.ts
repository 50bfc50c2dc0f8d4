import { command } from '../command.js'
import { toggle } from '../flag-types.js'
import { changes, dryRun, envDir, functions, local, output, schema, steps, to } from './shared-flags.js'

export default command({
  usage: 'migrate',
  summary: 'Take a values repo and its cluster to the newest specVersion',
  flags: {
    envDir,
    changes,
    functions,
    schema,
    to,
    dryRun: dryRun('print the diff and touch nothing; with =server, also let the cluster check each write'),
    local,
    clusterOnly: toggle('--cluster-only', 'run the cluster steps owed, with no values repo'),
    assumeEmptyCluster: toggle(
      '--assume-empty-cluster',
      'with no cluster access, run discovery steps as on a new cluster',
    ),
    strict: toggle('--strict', 'exit 1 where a step is deferred or incomplete'),
    ...steps,
    output,
  },
  examples: ['migrate --env-dir ./values --dry-run', 'migrate --env-dir ./values --context production'],
  load: () => import('../commands/migrate.js'),
  stopsGently: true,
})
