import { YamlDocument } from '../yaml/document.js'
import { decode } from '../yaml/read.js'
import type { Style } from '../yaml/style.js'
import { joinPath, splitPath } from './file-path.js'
import type { EntryKind, FileChange, Store } from './store.js'
import { Refusal } from '../errors-and-logs/refusal.js'

/** A file's content, which keeps its identity when the file moves. */
export interface RepoFile {
  /** Where it is in the store, if it came from there. */
  readonly storedAt?: string
  document?: YamlDocument
}

/** The store's files with the changes of this run on top. Nothing here writes. */
export class FileTree {
  private readonly folders = new Map<string, Map<string, EntryKind>>()
  private readonly files = new Map<string, RepoFile>()
  /** Stored files that were deleted, moved away or replaced. */
  private readonly vacated = new Map<string, RepoFile>()

  constructor(private readonly store: Store) {}

  children(folder: string): Map<string, EntryKind> {
    let children = this.folders.get(folder)
    if (!children) {
      children = folder === '' || this.kind(folder) === 'folder' ? this.store.list(folder) : new Map()
      this.folders.set(folder, children)
    }
    return children
  }

  kind(path: string): EntryKind | undefined {
    const [folder, name] = splitPath(path)
    return this.children(folder).get(name)
  }

  /** The file itself, or every file below the folder. */
  filesAt(path: string): string[] {
    const kind = this.kind(path)
    if (kind !== 'folder') return kind ? [path] : []
    return [...this.children(path).keys()].flatMap((name) => this.filesAt(joinPath(path, name)))
  }

  document(path: string): YamlDocument {
    const file = this.file(path)
    return (file.document ??= new YamlDocument(path, decode(this.store.read(file.storedAt ?? path), path)))
  }

  create(path: string, style: Style): YamlDocument {
    if (this.kind(path) === 'file') {
      throw new Refusal(`${path} exists, but the layout does not read it, and it would be replaced. Rename it.`, {
        code: 'cannot-edit',
        file: path,
      })
    }
    const document = new YamlDocument(path, '', style)
    this.attach(path, { document })
    return document
  }

  detach(path: string): RepoFile {
    const file = this.file(path)
    const [folder, name] = splitPath(path)
    if (file.storedAt === path) this.vacated.set(path, file)
    this.files.delete(path)
    this.children(folder).delete(name)
    return file
  }

  attach(path: string, file: RepoFile): void {
    if (this.kind(path) === 'file') this.detach(path)
    this.enter(path, 'file')
    this.files.set(path, file)
  }

  changes(): FileChange[] {
    const changes: FileChange[] = []
    for (const [path, file] of this.files) {
      const isInPlace = file.storedAt === path
      if (isInPlace && !file.document?.isChanged) continue
      const previous = isInPlace ? file : this.vacated.get(path)
      const before = previous && this.storedBytes(previous)
      const after = file.document ? Buffer.from(file.document.text()) : this.storedBytes(file)
      if (!before?.equals(after))
        changes.push({ path, before, after, movedFrom: isInPlace ? undefined : file.storedAt })
    }
    for (const [path, file] of this.vacated) {
      if (!this.files.has(path)) changes.push({ path, before: this.storedBytes(file) })
    }
    return changes.sort((left, right) => (left.path < right.path ? -1 : 1))
  }

  private enter(path: string, kind: EntryKind): void {
    const [folder, name] = splitPath(path)
    const present = this.kind(path)
    if (present === kind) return
    if (present && this.filesAt(path).length > 0) {
      throw new Refusal(`${path} is a ${present}, where a ${kind} is needed. Move it out of the way.`, 'bad-values')
    }
    if (folder !== '') this.enter(folder, 'folder')
    if (kind === 'folder') this.children(path)
    this.children(folder).set(name, kind)
  }

  private file(path: string): RepoFile {
    let file = this.files.get(path)
    if (!file) this.files.set(path, (file = { storedAt: path }))
    return file
  }

  /** As first read, so that the store can tell if someone else has changed the file since. */
  private storedBytes(file: RepoFile): Buffer {
    return file.document ? Buffer.from(file.document.source) : this.store.read(file.storedAt ?? '')
  }
}
