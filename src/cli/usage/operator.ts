import { command } from '../command.js'
import { duration, listenAddress, positive } from '../flag-parsers.js'
import { parsed, text } from '../flag-types.js'
import { changes, functions, schema, steps } from './shared-flags.js'

export default command({
  usage: 'operator',
  summary: 'Keep a git repo of values and its cluster migrated',
  flags: {
    gitUrl: text('--git-url <url>', 'the values repo').required(),
    gitBranch: text('--git-branch <name>', 'its branch (default: main)'),
    gitTokenFile: text('--git-token-file <file>', 'a token for an HTTPS remote'),
    gitUsername: text('--git-username <name>', 'the user name that goes with the token (default: git)'),
    gitSshKey: text('--git-ssh-key <file>', 'a private key for an SSH remote'),
    gitKnownHosts: text('--git-known-hosts <file>', "the SSH remote's host keys"),
    intervalMs: parsed('--interval <duration>', 'how often to fetch (default: 1m)', positive(duration)),
    sweepIntervalMs: parsed('--sweep-interval <duration>', 'sweep again this often (default: never)', duration),
    listen: parsed('--listen <host:port>', 'serve /healthz, /readyz and /metrics', listenAddress),
    helmfile: text('--helmfile <path>', 'sync this helmfile when the revision is new (default: no sync)'),
    changes,
    functions,
    schema,
    ...steps,
  },
  examples: ['operator --git-url https://git.example.com/values.git --git-token-file ./token --interval 30s'],
  load: () => import('../commands/operator.js'),
  stopsGently: true,
})
