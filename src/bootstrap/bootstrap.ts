import { existsSync, mkdirSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { DEFAULTS_FILE, readDefaults } from '../runner/defaults-file.js'
import { requireHelmfileAt, requireHelmTools, syncHelmfile } from '../runner/helmfile.js'
import { loadRegistry } from '../runner/load.js'
import { migrateWith, requireEnvDir } from '../runner/migrate.js'
import type { MigrateOptions } from '../runner/options.js'
import { packageFile } from '../runner/package-files.js'
import { openRepo } from '../runner/read-values.js'
import { modeFor } from '../engine/guard.js'
import { isFitToDeploy, type MigrationReport } from '../engine/report.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { MemoryStore } from '../values/memory-store.js'
import type { Repo } from '../values/repo.js'

// What a git host or a file system puts in a folder that is otherwise empty.
const FURNITURE = /^\.|^readme|^licen[sc]e|^lost\+found$/i

export interface BootstrapReport extends MigrationReport {
  sync: { status: 'synced' | 'skipped' | 'failed'; reason?: string }
}

/** Seeds or migrates the repo, runs every cluster step, and then deploys. */
export async function bootstrap(options: MigrateOptions & { helmfile?: string | undefined }): Promise<BootstrapReport> {
  const { helmfile = packageFile('helmfile.d'), env = process.env, signal } = options
  const mode = modeFor(options, env)
  const envDir = requireEnvDir(options.envDir)
  requireHelmfileAt(helmfile)
  if (mode.cluster !== 'none' || mode.offlineBecause === '--dry-run') await requireHelmTools(env)

  const isImagined = mode.files === 'preview' && !existsSync(envDir)
  if (!isImagined && !existsSync(envDir)) mkdirSync(envDir, { recursive: true })
  const report = await migrateWith(options, {
    ...(isImagined && { store: new MemoryStore(envDir) }),
    seed: (repo) => seed(repo, helmfile),
    // The ledger cannot know what was applied to a reused cluster since it was written.
    repeatClusterSteps: true,
  })

  const skipped = (reason: string): BootstrapReport => ({ ...report, sync: { status: 'skipped', reason } })
  if (mode.cluster !== 'write') return skipped(`${mode.offlineBecause ?? '--dry-run'} rules it out.`)
  if (signal?.aborted) return skipped('The run was interrupted. Run again.')
  if (!isFitToDeploy(report)) return skipped('A step above must succeed first.')
  try {
    await syncHelmfile(helmfile, openRepo(envDir, loadRegistry(options)), options)
    return { ...report, sync: { status: 'synced' } }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    return { ...report, sync: { status: 'failed', reason: `${error.message} Remove the cause and run again.` } }
  }
}

function seed(repo: Repo, helmfile: string): void {
  const names = [...repo.files.children('').keys()]
  const occupant = names.find((name) => !FURNITURE.test(name) && repo.files.filesAt(name).some(isContent))
  if (occupant !== undefined) {
    throw new Refusal(
      `${repo.store.name} holds ${occupant} but no ${repo.layout.versionFile}, so it is neither empty nor a values repo. ` +
        'Add that file with the specVersion of these values, or name an empty folder.',
      'bad-values',
    )
  }
  const own = join(statSync(helmfile).isDirectory() ? helmfile : dirname(helmfile), DEFAULTS_FILE)
  repo.set([], readDefaults(existsSync(own) ? own : packageFile(`helmfile.d/${DEFAULTS_FILE}`)))
}

function isContent(path: string): boolean {
  return !path.endsWith('/.gitkeep')
}
