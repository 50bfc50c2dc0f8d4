import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { ClusterSession } from '../runner/cluster-session.js'
import { requireHelmfileAt, syncHelmfile } from '../runner/helmfile.js'
import { loadRegistry } from '../runner/load.js'
import { migrateWith } from '../runner/migrate.js'
import type { ClusterOptions, MigrateOptions, RegistryOptions } from '../runner/options.js'
import { toolVersion } from '../runner/package-files.js'
import { openRepo } from '../runner/read-values.js'
import { modeFor, requireCluster } from '../engine/guard.js'
import { isFitToDeploy, type MigrationReport } from '../engine/report.js'
import type { RunRequest } from '../engine/run.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import type { Value } from '../yaml/value.js'
import { Clone } from './clone.js'
import { commitMessage } from './commit-message.js'
import type { GitOptions } from './git-access.js'

const MAX_LOST_RACES = 5

export interface ReconcilerOptions extends GitOptions, RegistryOptions, ClusterOptions, Pick<MigrateOptions, 'schema'> {
  /** What `sync` hands the values to. */
  helmfile?: string | undefined
}

export interface Reconciliation {
  /** The branch's commit after this pass. */
  revision: string
  pushed: boolean
  report: MigrationReport
  /** False where a step failed or is blocked. */
  fitToDeploy: boolean
}

export interface Reconciler {
  /** Fetches, migrates, commits, pushes, and runs the cluster steps owed. Call it again only after it has settled. */
  reconcile(): Promise<Reconciliation>
  /** The merged values of the last pass, secrets included. */
  values(): Value
  /** Runs helmfile, unless this cluster has had this revision from this release. Resolves to whether it ran. */
  sync(reconciliation: Reconciliation): Promise<boolean>
  /** Removes the working copy. */
  close(): void
}

/** The operator's work without its loop, for a platform that has an operator of its own. */
export function createReconciler(options: ReconcilerOptions): Reconciler {
  return new GitReconciler(options)
}

class LostRace extends Refusal {}

/** @internal */
export class GitReconciler implements Reconciler {
  /** The revision that the last pass worked on. Undefined where it could not fetch. */
  revision: string | undefined
  private readonly clone: Clone

  constructor(
    private readonly options: ReconcilerOptions,
    private readonly reasonToKeep?: RunRequest['reasonToKeep'],
  ) {
    requireCluster(modeFor({}, options.env ?? process.env))
    if (options.helmfile !== undefined) requireHelmfileAt(options.helmfile)
    this.clone = new Clone(options)
  }

  async reconcile(): Promise<Reconciliation> {
    for (let races = 1; ; races++) {
      try {
        return await this.attempt()
      } catch (error) {
        if (!(error instanceof LostRace) || races === MAX_LOST_RACES) throw error
        this.options.logger?.info(`${error.message} Planning again.`)
      }
    }
  }

  async hasNewRevision(): Promise<boolean> {
    return (await this.clone.fetch().catch(() => this.revision)) !== this.revision
  }

  values(): Value {
    return openRepo(this.clone.folder, loadRegistry(this.options)).get([]) ?? {}
  }

  async sync({ revision, fitToDeploy }: Reconciliation): Promise<boolean> {
    const { helmfile, signal } = this.options
    if (helmfile === undefined || !fitToDeploy || signal?.aborted) return false
    // No signal: a sync that replaces this very pod must not be cancelled by it.
    const options = { ...this.options, signal: undefined }
    const session = new ClusterSession(options, modeFor({}, {}))
    return session.during(async () => {
      const { ledger } = await session.connect()
      const synced = `${revision} by ${toolVersion()}`
      if ((await ledger.read()).synced === synced) return false
      // Until this sync has finished, the cluster holds neither revision.
      await ledger.update((content) => delete content.synced)
      await syncHelmfile(helmfile, openRepo(this.clone.folder, loadRegistry(options)), options)
      await ledger.update((content) => (content.synced = synced))
      return true
    })
  }

  close(): void {
    this.clone.close()
  }

  private async attempt(): Promise<Reconciliation> {
    this.revision = undefined
    const base = (this.revision = await this.clone.fetch())
    await this.clone.checkOut(base)
    const { versionFile } = loadRegistry(this.options).layout
    if (!existsSync(join(this.clone.folder, versionFile))) {
      throw new Refusal(
        `The branch has no ${versionFile}, so it is no values repo. Check --git-url and --git-branch, or push one that "specshift bootstrap" has seeded.`,
        'git',
      )
    }
    const publish: RunRequest['publish'] = async (values) => {
      try {
        this.revision = await this.clone.commitAndPush(commitMessage(values, toolVersion()))
      } catch (error) {
        throw (await this.hasNewRevision()) ? new LostRace('The branch moved during the migration.', 'git') : error
      }
    }
    const options = { ...this.options, envDir: this.clone.folder }
    const report = await migrateWith(options, { publish, reasonToKeep: this.reasonToKeep })
    return { revision: this.revision, pushed: this.revision !== base, report, fitToDeploy: isFitToDeploy(report) }
  }
}
