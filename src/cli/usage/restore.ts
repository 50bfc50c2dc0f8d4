import { command } from '../command.js'
import { cluster, output, writing } from './shared-flags.js'

export default command({
  usage: 'restore [backup]',
  summary: "Put annotations and ownership back from this cluster's latest backup, or a named one",
  flags: { ...cluster, ...writing, output },
  examples: ['restore', 'restore --backup-dir ./backups'],
  load: () => import('../commands/restore.js'),
  streams: true,
  stopsGently: true,
})
