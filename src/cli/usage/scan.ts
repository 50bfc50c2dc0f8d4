import { command } from '../command.js'
import { toggle } from '../flag-types.js'
import { cluster, output } from './shared-flags.js'
import { scope } from './sweep-flags.js'

export default command({
  usage: 'scan',
  summary: 'Find objects whose annotations are near the limit, with the cause and the cure',
  flags: {
    ...scope,
    exitCode: toggle('--exit-code', 'exit 1 where something is found or cannot be seen'),
    ...cluster,
    output,
  },
  examples: ['scan', 'scan --all-kinds -n monitoring --threshold 50KiB'],
  load: () => import('../commands/scan.js'),
  streams: true,
})
