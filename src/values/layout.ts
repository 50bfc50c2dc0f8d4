import { Refusal } from '../errors-and-logs/refusal.js'
import type { Key } from '../yaml/value.js'
import { repoPath } from './file-path.js'
import { type Path, toPath } from './path.js'

/** Which files hold which part of the values tree. */
export interface LayoutDescription {
  versionFile: string
  /** Where the specVersion stands in that file's document. */
  versionPath: string
  /** The map whose keys `{team}` stands for. */
  teams?: string | undefined
  teamLabel?: string | undefined
  files: FileDescription[]
}

export interface FileDescription {
  file: string
  path: string
  /** With a kind, the file's `spec` enters the tree; without, its whole document. A map gives the kind by name. */
  kind?: string | Record<string, string> | undefined
  nameFrom?: 'file' | 'metadata' | undefined
  orderBy?: string | undefined
}

export interface FileRule extends FileDescription {
  /** Keys, `{team}` and `{name}`, without a final `[]`. */
  steps: string[]
  isItem: boolean
}

export interface Layout {
  versionFile: string
  versionPath: Path
  teams: Path
  teamLabel: string | undefined
  rules: FileRule[]
}

export interface Names {
  team?: string | undefined
  name?: string | undefined
}

const TEAM_LISTS = {
  builds: 'AplTeamBuild',
  codeRepos: 'AplTeamCodeRepo',
  netpols: 'AplTeamNetworkControl',
  projects: 'AplTeamProject',
  services: 'AplTeamService',
  workloads: 'AplTeamWorkload',
}

export const APL_LAYOUT: LayoutDescription = {
  versionFile: 'env/settings/versions.yaml',
  versionPath: 'spec.specVersion',
  teams: 'teamConfig',
  teamLabel: 'apl.io/teamId',
  files: [
    { file: 'env/apps/{name}.yaml', path: 'apps.{name}', kind: 'AplApp' },
    { file: 'env/catalogs/{name}.yaml', path: 'catalogs.{name}', kind: 'AplCatalog' },
    { file: 'env/databases/{name}.yaml', path: 'databases.{name}', kind: 'AplDatabase' },
    {
      file: 'env/settings/{name}.yaml',
      path: '{name}',
      kind: {
        alerts: 'AplAlertSet',
        cluster: 'AplCluster',
        dns: 'AplDns',
        ingress: 'AplIngress',
        kms: 'AplKms',
        obj: 'AplObjectStorage',
        oidc: 'AplIdentityProvider',
        otomi: 'AplCapabilitySet',
        platformBackups: 'AplBackupCollection',
        smtp: 'AplSmtp',
        versions: 'AplVersion',
      },
    },
    { file: 'env/users/{name}.yaml', path: 'users[]', kind: 'AplUser', orderBy: 'email' },
    { file: 'env/teams/{team}/settings.yaml', path: 'teamConfig.{team}.settings', kind: 'AplTeamSettingSet' },
    { file: 'env/teams/{team}/apps.yaml', path: 'teamConfig.{team}.apps', kind: 'AplTeamTool' },
    {
      file: 'env/teams/{team}/policies/{name}.yaml',
      path: 'teamConfig.{team}.policies.{name}',
      kind: 'AplTeamPolicy',
      nameFrom: 'metadata',
    },
    ...Object.entries(TEAM_LISTS).map(([list, kind]): FileDescription => ({
      file: `env/teams/{team}/${list}/{name}.yaml`,
      path: `teamConfig.{team}.${list}[]`,
      kind,
      nameFrom: 'metadata',
    })),
  ],
}

export function compileLayout(description: LayoutDescription): Layout {
  return {
    versionFile: repoPath(description.versionFile),
    versionPath: toPath(description.versionPath),
    teams: toPath(description.teams ?? 'teamConfig'),
    teamLabel: description.teamLabel,
    rules: description.files.map(compileRule),
  }
}

function compileRule(description: FileDescription): FileRule {
  const isItem = description.path.endsWith('[]')
  const keys = description.path.replace(/\[\]$/, '')
  const steps = keys === '' ? [] : keys.split('.')
  const inFile = (description.file.match(/\{[^}]*\}|\*/g) ?? []).sort()
  const inPath = [...steps.filter((step) => /[{}[\]]|^$/.test(step)), ...(isItem ? ['{name}'] : [])].sort()
  if (inFile.join() !== inPath.join() || !['', '{name}', '{team}', '{name},{team}'].includes(inFile.join())) {
    throw new Refusal(
      `"${description.file}" and "${description.path}" do not fit. Use {team} and {name} at most once each, ` +
        'in both. A path that ends in [] takes its {name} from the file.',
      'bad-registry',
    )
  }
  return { ...description, file: repoPath(description.file), steps, isItem }
}

export function fill(template: string, names: Names): string {
  return template.replace(/\{(team|name)\}/g, (_, placeholder: keyof Names) => names[placeholder] ?? '')
}

/** The kind for a new file: null where files have none, undefined where the layout has no such file. */
export function kindOf(rule: FileRule, name = ''): string | null | undefined {
  if (typeof rule.kind !== 'object') return rule.kind ?? null
  return Object.hasOwn(rule.kind, name) ? rule.kind[name] : undefined
}

/** The names under which the rule and the path agree, as far as both go. */
export function agree(rule: FileRule, path: readonly Key[]): Names | undefined {
  const names: Names = {}
  for (const [index, key] of path.slice(0, rule.steps.length).entries()) {
    const step = rule.steps[index]
    if (typeof key !== 'string') return undefined
    if (step === '{team}') names.team = key
    else if (step === '{name}') names.name = key
    else if (step !== key) return undefined
  }
  return names.name !== undefined && kindOf(rule, names.name) === undefined ? undefined : names
}
