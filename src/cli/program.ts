import { Command, Option } from 'commander'
import { toolVersion } from '../runner/package-files.js'
import * as flags from './flags.js'
import type { ExitCode, Invocation } from './invocation.js'
import { terminalLogger } from './terminal.js'

interface CommandSpec {
  usage: string
  summary: string
  options: Option[]
  examples: string[]
  /** Each command is loaded when it is called, so that none pays for the others' imports. */
  load(): Promise<{ run(options: never, ...args: never[]): Promise<ExitCode> | ExitCode }>
  /** It has writes to finish, so the first SIGINT or SIGTERM only asks it to stop. */
  stopsGently?: boolean
  /** It keeps little and passes much through, so collecting garbage early saves a quarter of its memory. */
  streams?: boolean
}

const registry = (): Option[] => [flags.changes(), flags.functions()]
const connected = (): Option[] => [...flags.cluster(), flags.stateNamespace(), ...flags.stripping()]
const helmfile = (description: string): Option => new Option('--helmfile <path>', description)

const commands = (): CommandSpec[] => [
  {
    usage: 'migrate',
    summary: 'Take a values repo and its cluster to the newest specVersion',
    options: [
      ...[flags.envDir(), ...registry(), flags.schema()],
      new Option('--to <version>', 'stop at this version').argParser(flags.wholeNumber),
      flags.dryRun('print the diff and touch nothing; with =server, also let the cluster check each write'),
      flags.local(),
      new Option('--cluster-only', 'run the cluster steps owed, with no values repo'),
      new Option('--assume-empty-cluster', 'with no cluster access, run discovery steps as on a new cluster'),
      new Option('--strict', 'exit 1 where a step is deferred or incomplete'),
      ...[...connected(), flags.output()],
    ],
    examples: ['migrate --env-dir ./values --dry-run', 'migrate --env-dir ./values --context production'],
    load: () => import('./commands/migrate.js'),
    stopsGently: true,
  },
  {
    usage: 'status',
    summary: "Show the repo's specVersion, the cluster's ledger and what is owed",
    options: [flags.envDir(), ...registry(), flags.local(), ...flags.cluster(), flags.stateNamespace(), flags.output()],
    examples: ['status --env-dir ./values'],
    load: () => import('./commands/status.js'),
  },
  {
    usage: 'values',
    summary: 'Print the merged values tree, with secrets masked',
    options: [
      flags.envDir(),
      flags.changes(),
      new Option('--show-secrets', 'do not mask secrets'),
      flags.output('yaml'),
    ],
    examples: ['values --env-dir ./values -o json'],
    load: () => import('./commands/values.js'),
  },
  {
    usage: 'scan',
    summary: 'Find objects whose annotations are near the limit, with the cause and the cure',
    options: [
      ...flags.scope(),
      new Option('--exit-code', 'exit 1 where something is found or cannot be seen'),
      ...flags.cluster(),
      flags.output(),
    ],
    examples: ['scan', 'scan --all-kinds -n monitoring --threshold 50KiB'],
    load: () => import('./commands/scan.js'),
    streams: true,
  },
  {
    usage: 'sweep',
    summary: 'Strip oversized last-applied-configuration annotations, with a backup',
    options: [
      ...flags.scope(),
      flags.dryRun('let the server check each write, and store none'),
      new Option('--hand-over-to <manager>', "give the client-side applier's fields to this field manager").argParser(
        flags.managerName,
      ),
      new Option('--enable-argocd-ssa', 'add ServerSideApply=true to the Applications that own affected objects'),
      ...[...flags.cluster(), ...flags.stripping(), flags.output()],
    ],
    examples: ['sweep --dry-run', 'sweep --kinds crds --hand-over-to kubectl'],
    load: () => import('./commands/sweep.js'),
    streams: true,
    stopsGently: true,
  },
  {
    usage: 'restore [backup]',
    summary: "Put annotations and ownership back from this cluster's latest backup, or a named one",
    options: [...flags.cluster(), ...flags.stripping(), flags.output()],
    examples: ['restore', 'restore --backup-dir ./backups'],
    load: () => import('./commands/restore.js'),
    streams: true,
    stopsGently: true,
  },
  {
    usage: 'check',
    summary: 'Predict the annotation bytes that client-side apply would write, with no cluster',
    options: [
      new Option('-f, --filename <path...>', 'files or folders, or - for standard input').makeOptionMandatory(),
      new Option('-n, --namespace <name>', 'for objects that name none')
        .default('default')
        .argParser(flags.namespaceName),
      flags.output(),
    ],
    examples: ['check -f ./crds', 'check -f - < rendered.yaml'],
    load: () => import('./commands/check.js'),
  },
  {
    usage: 'bootstrap',
    summary: 'Seed or migrate a values repo, run the cluster steps, then helmfile sync',
    options: [
      ...[
        flags.envDir(),
        helmfile("a platform's own helmfile or helmfile.d (default: the built-in one)"),
        ...registry(),
        flags.schema(),
      ],
      ...[
        flags.dryRun('change nothing; with =server, let the cluster check each write'),
        flags.local(),
        ...connected(),
        flags.output(),
      ],
    ],
    examples: ['bootstrap --env-dir ./values'],
    load: () => import('./commands/bootstrap.js'),
    stopsGently: true,
  },
  {
    usage: 'operator',
    summary: 'Keep a git repo of values and its cluster migrated',
    options: [
      new Option('--git-url <url>', 'the values repo').makeOptionMandatory(),
      new Option('--git-branch <name>', 'its branch (default: main)'),
      new Option('--git-token-file <file>', 'a token for an HTTPS remote'),
      new Option('--git-username <name>', 'the user name that goes with the token (default: git)'),
      new Option('--git-ssh-key <file>', 'a private key for an SSH remote'),
      new Option('--git-known-hosts <file>', "the SSH remote's host keys"),
      new Option('--interval <duration>', 'how often to fetch (default: 1m)').argParser(flags.positive(flags.duration)),
      new Option('--sweep-interval <duration>', 'sweep again this often (default: never)').argParser(flags.duration),
      new Option('--listen <host:port>', 'serve /healthz, /readyz and /metrics').argParser(flags.listenAddress),
      ...[
        helmfile('sync this helmfile when the revision is new (default: no sync)'),
        ...registry(),
        flags.schema(),
        ...connected(),
      ],
    ],
    examples: ['operator --git-url https://git.example.com/values.git --git-token-file ./token --interval 30s'],
    load: () => import('./commands/operator.js'),
    stopsGently: true,
  },
  {
    usage: 'lint',
    summary: 'Report every fault in a registry',
    options: [
      new Option('--changes <file>', 'the registry (default: ./values-changes.yaml, else the built-in one)'),
      new Option('--functions <module>', 'its custom functions (default: migrations/index.mjs beside it)'),
      new Option('--base <ref>', 'a git ref whose versions are released, and must not change'),
      new Option('--env-dir <dir>', 'a values repo, to note paths that match nothing in it'),
      flags.output(),
    ],
    examples: ['lint --base origin/main'],
    load: () => import('./commands/lint.js'),
  },
  {
    usage: 'new <name>',
    summary: 'Add the next version to the registry, with a function and its test',
    options: [
      new Option('--kind <kind>', 'what the function receives')
        .choices(['values', 'discovery', 'cluster'])
        .default('values'),
      new Option('--changes <file>', 'the registry; created if absent (default: ./values-changes.yaml)'),
      flags.output(),
    ],
    examples: ['new renameLogLevel', 'new labelOldConfigMaps --kind cluster'],
    load: () => import('./commands/new.js'),
  },
]

export function buildProgram(): Command {
  const program = new Command('specshift')
    .description("Takes a Kubernetes platform's values repo and its cluster to the newest specVersion.")
    .version(toolVersion())
    .addHelpText(
      'after',
      '\nExit codes: 0 done, 1 something needs attention, 2 refused or could not run.\n\nExample:\n  specshift migrate --help',
    )
    .exitOverride()
  for (const spec of commands()) {
    const command = program.command(spec.usage).description(spec.summary)
    for (const option of spec.options) command.addOption(option)
    command.addHelpText('after', `\nExamples:\n${spec.examples.map((example) => `  specshift ${example}`).join('\n')}`)
    command.action(() => invoke(spec, command))
  }
  return program
}

async function invoke(spec: CommandSpec, command: Command): Promise<void> {
  const stop = new AbortController()
  for (const name of spec.stopsGently ? ['SIGINT', 'SIGTERM'] : []) process.once(name, () => stop.abort())
  const given = command.opts<{ output: Invocation['output']; requestTimeout?: number; clusterOnly?: boolean }>()
  if (spec.streams || given.clusterOnly) (await import('node:v8')).setFlagsFromString('--optimize-for-size')
  const logger = terminalLogger()
  const invocation: Invocation = { ...given, requestTimeoutMs: given.requestTimeout, logger, signal: stop.signal }
  try {
    process.exitCode = await (await spec.load()).run(invocation as never, ...(command.processedArgs as never[]))
  } finally {
    logger.clearProgress()
  }
}
