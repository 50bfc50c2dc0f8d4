import { accessSync, constants, type Dirent, existsSync, lstatSync, readdirSync, realpathSync, statSync } from 'node:fs'
import { join, relative } from 'node:path'
import type { Logger } from '../../errors-and-logs/logger.js'
import { codeOf, messageOf, Refusal } from '../../errors-and-logs/refusal.js'
import { count } from '../../errors-and-logs/wording.js'
import { readBytes } from '../../yaml/read.js'
import { isCompanion, joinPath, repoPath, splitPath, STATE_FOLDER } from '../file-path.js'
import type { EntryKind, FileChange, StoredFiles } from '../store.js'
import { discardStaged, install, stage } from './flush.js'
import { digest, hasJournal, type JournalEntry, readJournal, removeJournal, writeJournal } from './journal.js'
import { lock } from './lock.js'

/** A values repo in a folder. */
export class DiskFiles implements StoredFiles {
  readonly root: string
  private readonly stateFolder: string
  private readonly realFolders = new Map<string, string>()
  private readonly links = new Set<string>()
  private readonly pathsRead = new Set<string>()

  constructor(
    readonly name: string,
    private readonly logger: Logger,
  ) {
    if (!existsSync(name) || !statSync(name).isDirectory()) {
      throw new Refusal(`${name} is not a folder. Point --env-dir at the root of the values repo.`, 'cannot-write')
    }
    this.root = realpathSync(name)
    this.stateFolder = join(this.root, STATE_FOLDER)
  }

  list(folder: string): Map<string, EntryKind> {
    const children = new Map<string, EntryKind>()
    try {
      for (const entry of readdirSync(`${this.root}/${folder}`, { withFileTypes: true })) {
        const kind = this.kindOf(folder, entry)
        if (kind) children.set(entry.name, kind)
      }
    } catch (error) {
      throw new Refusal(`Cannot read the folder ${join(this.name, folder)}: ${messageOf(error)}`, 'cannot-write')
    }
    return children
  }

  read(path: string): Buffer {
    this.pathsRead.add(path)
    return readBytes(`${this.root}/${path}`, path)
  }

  hasLeftovers(): boolean {
    return existsSync(this.stateFolder)
  }

  hasUnfinishedWrite(): boolean {
    return hasJournal(this.stateFolder)
  }

  async exclusively<T>(work: () => Promise<T>): Promise<T> {
    const release = await this.explaining(() => lock(this.stateFolder, this.logger))
    try {
      await this.explaining(() => this.recover())
      return await work()
    } catch (error) {
      discardStaged(this.stateFolder)
      throw error
    } finally {
      release()
    }
  }

  check(changes: FileChange[]): void {
    this.plan(changes)
  }

  async commit(changes: FileChange[]): Promise<void> {
    if (changes.length === 0) return
    await this.explaining(async () => {
      const entries = this.plan(changes)
      this.refuseUnwritableFolders(entries)
      await stage(this.stateFolder, entries)
      const edited = entries.find((entry) => this.currentDigest(entry.path) !== entry.before)
      if (edited)
        throw new Refusal(`${edited.path} changed during the run, so nothing was written. Run again.`, 'cannot-write')
      await writeJournal(this.stateFolder, entries)
      await install(this.root, this.stateFolder, entries)
      removeJournal(this.stateFolder)
    })
  }

  private async recover(): Promise<void> {
    discardStaged(this.stateFolder)
    if (!this.hasUnfinishedWrite()) return
    const remaining = readJournal(this.stateFolder).filter(({ path, before, after }) => {
      if (this.resolve(repoPath(path), after !== null) !== path)
        throw new Refusal(`${path} now lies behind a symbolic link. Undo that and run again.`, 'cannot-write')
      const current = this.currentDigest(path)
      if (current === digest(after === null ? undefined : Buffer.from(after, 'base64'))) return false
      if (current === before) return true
      throw new Refusal(
        `An earlier run was cut short, and ${path} has been edited since. Undo that edit and run again, ` +
          `or restore the whole repo from git and delete ${join(this.name, STATE_FOLDER)}.`,
        'cannot-write',
      )
    })
    await stage(this.stateFolder, remaining)
    await install(this.root, this.stateFolder, remaining)
    removeJournal(this.stateFolder)
    this.logger.info(`Finished a run that was cut short: ${count(remaining.length, 'file')} remained.`)
  }

  /** The changes at their real paths, with the permissions that each file has now. */
  private plan(changes: FileChange[]): JournalEntry[] {
    const entries = new Map<string, JournalEntry>()
    for (const { path, before, after, movedFrom } of changes) {
      if (movedFrom !== undefined && this.resolve(movedFrom, true) !== movedFrom) {
        throw new Refusal(
          `${movedFrom} is behind a symbolic link and cannot be moved. Replace the link with what it points to.`,
          'cannot-write',
        )
      }
      const real = this.resolve(path, after !== undefined)
      const model = movedFrom ?? (before ? real : undefined)
      const stats = model === undefined ? undefined : statSync(join(this.root, model), { throwIfNoEntry: false })
      entries.set(real, {
        path: real,
        before: digest(before),
        after: after?.toString('base64') ?? null,
        mode: stats ? stats.mode & 0o7777 : isCompanion(path) ? 0o600 : undefined,
        owner: stats && [stats.uid, stats.gid],
      })
    }
    if (this.links.size > 0) this.refuseSharedFiles(changes, entries)
    return [...entries.values()]
  }

  /** Through links, one file can stand at several places in the tree. They must all change alike. */
  private refuseSharedFiles(changes: FileChange[], entries: Map<string, JournalEntry>): void {
    const intended = new Map(changes.map(({ path, after }) => [path, after?.toString('base64') ?? null]))
    for (const path of this.pathsRead) {
      const entry = entries.get(relative(this.root, realpathSync(join(this.root, path))))
      if (entry && intended.get(path) !== entry.after && intended.get(path) !== null) {
        throw new Refusal(
          `${path} shares ${entry.path} with another file through a symbolic link, and only one of them should change. Replace the link with a copy.`,
          'cannot-write',
        )
      }
    }
  }

  /** The real path that a change would touch. Refuses one outside the repo. */
  private resolve(path: string, followLink: boolean): string {
    const [folder, name] = splitPath(path)
    let real = join(this.realFolder(folder), name)
    if (followLink && lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink()) real = realpathSync(real)
    if (real === `${this.root}/${path}`) return path
    try {
      return repoPath(relative(this.root, real))
    } catch {
      throw new Refusal(
        `${path} leads out of the values repo through a symbolic link, so nothing was written. Replace the link with a copy.`,
        'cannot-write',
      )
    }
  }

  private realFolder(folder: string): string {
    let real = folder === '' ? this.root : this.realFolders.get(folder)
    if (real === undefined) {
      const [parent, name] = splitPath(folder)
      real = join(this.realFolder(parent), name)
      if (lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink()) real = realpathSync(real)
      this.realFolders.set(folder, real)
    }
    return real
  }

  /** What would stop a rename is found now, while stopping still changes nothing. */
  private refuseUnwritableFolders(entries: JournalEntry[]): void {
    const device = statSync(this.stateFolder).dev
    for (let folder of new Set(entries.map(({ path }) => splitPath(path)[0]))) {
      while (!existsSync(join(this.root, folder))) folder = splitPath(folder)[0]
      accessSync(join(this.root, folder), constants.W_OK)
      if (statSync(join(this.root, folder)).dev !== device) {
        throw new Refusal(
          `${folder} is on another file system than ${this.name}. Mount the whole repo as one.`,
          'cannot-write',
        )
      }
    }
  }

  private currentDigest(path: string): string | null {
    const absolute = join(this.root, path)
    return existsSync(absolute) ? digest(readBytes(absolute, path)) : null
  }

  private kindOf(folder: string, entry: Dirent): EntryKind | undefined {
    if (!entry.isSymbolicLink()) return entry.isFile() ? 'file' : entry.isDirectory() ? 'folder' : undefined
    const path = joinPath(folder, entry.name)
    this.links.add(path)
    const target = statSync(join(this.root, path), { throwIfNoEntry: false })
    // A dangling link counts as a file, so that reading it names the fault.
    return !target || target.isFile() ? 'file' : target.isDirectory() ? 'folder' : undefined
  }

  private async explaining<T>(write: () => Promise<T>): Promise<T> {
    try {
      return await write()
    } catch (error) {
      if (codeOf(error) === undefined) throw error
      const state = this.hasUnfinishedWrite() ? 'The next run will finish the write' : 'Nothing was changed'
      throw new Refusal(
        `Cannot write to ${this.name}: ${messageOf(error)}. ${state}; remove the cause and run again.`,
        'cannot-write',
      )
    }
  }
}
