import { Refusal } from '../errors-and-logs/refusal.js'

export type EntryKind = 'file' | 'folder'

export interface FileChange {
  path: string
  /** Absent for a new file. */
  before?: Buffer | undefined
  /** Absent for a deleted file. */
  after?: Buffer | undefined
  /** Where a moved file was. */
  movedFrom?: string | undefined
}

/** Where a values repo is kept. Paths are relative to its root, with forward slashes. */
export interface Store {
  readonly name: string
  list(folder: string): Map<string, EntryKind>
  read(path: string): Buffer
  /** Whether a run is at work here, or was cut short. */
  hasLeftovers(): boolean
  hasUnfinishedWrite(): boolean
  /** Runs `work` as the only writer, after finishing what an earlier run left half done. */
  exclusively<T>(work: () => Promise<T>): Promise<T>
  /** Refuses changes that `commit` would refuse. */
  check(changes: FileChange[]): void
  /** Makes all of the changes or none, the last one last. */
  commit(changes: FileChange[]): Promise<void>
}

export function refuseUnfinishedWrite(store: Store): void {
  if (!store.hasUnfinishedWrite()) return
  throw new Refusal(
    `${store.name} is half migrated: a run is writing to it or was cut short. ` +
      'Run "specshift migrate" without --dry-run to finish it.',
    'repo-busy',
  )
}
