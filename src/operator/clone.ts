import { execa } from 'execa'
import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import type { ClusterOptions } from '../runner/options.js'
import { privateFolder } from '../runner/private-folder.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { gitEnvironment, type GitOptions, remoteOf } from './git-access.js'

const GIT_TIMEOUT_MS = 120_000

/** A throwaway working copy of one branch. The remote is the only record, so nothing here needs to survive. */
export class Clone {
  readonly folder: string
  private readonly remote: string
  private readonly ref: string
  private readonly home

  constructor(private readonly options: GitOptions & Pick<ClusterOptions, 'env' | 'signal'>) {
    const { gitBranch = 'main' } = options
    if (!/^[^\s~^:?*[\\\p{Cc}]+$/u.test(gitBranch))
      throw new Refusal(`"${gitBranch}" is no branch name. Correct --git-branch.`, 'bad-option')
    this.remote = remoteOf(options)
    this.ref = `refs/heads/${gitBranch}`
    this.home = privateFolder()
    this.folder = join(this.home.path, 'values')
    mkdirSync(this.folder)
  }

  /** Returns the remote's revision, and leaves the files as they are. */
  async fetch(): Promise<string> {
    if (!existsSync(join(this.folder, '.git'))) await this.git(['init', '--quiet'])
    const args = ['fetch', '--quiet', '--depth=1', '--no-tags', '--', this.remote, `+${this.ref}:refs/fetched`]
    await this.git(args, { signal: this.options.signal })
    return this.git(['rev-parse', 'refs/fetched'])
  }

  /** Makes the files those of the revision, whatever an earlier attempt left. */
  async checkOut(revision: string): Promise<void> {
    await this.git(['reset', '--quiet', '--hard', revision])
    await this.git(['clean', '--quiet', '-ffdx'])
  }

  /** Returns the new revision. The push is never forced, and a signal does not cut it short. */
  async commitAndPush(message: string): Promise<string> {
    // The copy was clean, so all that is new is the migration's. An ignore rule must not drop a part of it.
    await this.git(['add', '--all', '--force'])
    await this.git(['commit', '--quiet', '--cleanup=whitespace', '--file=-'], { input: message })
    await this.git(['push', '--quiet', '--', this.remote, `HEAD:${this.ref}`])
    return this.git(['rev-parse', 'HEAD'])
  }

  close(): void {
    this.home.remove()
  }

  private async git(
    args: string[],
    { input = '', signal }: { input?: string; signal?: AbortSignal | undefined } = {},
  ): Promise<string> {
    const env = {
      ...this.options.env,
      ...gitEnvironment(this.options, this.home.path),
      ...{ GIT_DIR: join(this.folder, '.git'), GIT_WORK_TREE: this.folder, GIT_INDEX_FILE: undefined },
    }
    const git = execa('git', args, { cwd: this.folder, env, input, detached: true, reject: false })
    // The whole group, because a stalled transport helper would outlive git and hold its pipes open.
    const stop = (): void => {
      if (git.pid !== undefined && git.exitCode === null && git.signalCode === null) process.kill(-git.pid, 'SIGTERM')
    }
    const timer = setTimeout(stop, GIT_TIMEOUT_MS)
    signal?.addEventListener('abort', stop)
    const { failed, isTerminated, stdout, stderr, code } = await git
    clearTimeout(timer)
    signal?.removeEventListener('abort', stop)
    if (!failed) return stdout
    const cause = isTerminated
      ? 'it did not finish'
      : (code ??
        stderr
          .replace(/^hint:.*/gm, '')
          .replace(/\s+/g, ' ')
          .trim())
    throw new Refusal(
      `git ${args[0] ?? ''} failed: ${cause} (check --git-url, --git-branch and the credentials)`,
      'git',
    )
  }
}
