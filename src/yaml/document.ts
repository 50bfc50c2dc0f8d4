import { Refusal } from '../errors-and-logs/refusal.js'
import { originOf, recordMove, removeSlot } from './origins.js'
import { normalize, parseYaml } from './read.js'
import { render } from './render.js'
import { DEFAULT_STYLE, type Style, styleOf } from './style.js'
import { type Entry, type Node, nodesIn, parseSyntax } from './syntax.js'
import {
  childOf,
  type Collection,
  copy,
  isCollection,
  isMap,
  type Key,
  same,
  setChild,
  type Value,
  valueAt,
} from './value.js'

/** A value on its way to another place, with the text that it came from. */
export interface Piece {
  value: Value
  origin?: Entry | undefined
}

interface Draft {
  value: Value
  /** Parsed when first needed: setting or deleting a key does not need it until the text is written. */
  syntax?: { root: Node | undefined }
}

/** One YAML file: plain data to read and edit, and a text that changes only where the data did. */
export class YamlDocument {
  private readonly original: Value
  private draft: Draft | undefined

  constructor(
    readonly name: string,
    readonly source: string,
    private readonly newStyle?: Style,
  ) {
    this.original = parseYaml(source, name)
  }

  get value(): Value {
    return this.draft ? this.draft.value : this.original
  }

  get style(): Style {
    return this.newStyle ?? styleOf(normalize(this.source), this.root())
  }

  get isChanged(): boolean {
    return this.draft !== undefined && !same(this.draft.value, this.original)
  }

  /** Creates missing parents, and replaces parents that are not collections. Keeps `value` without copying it. */
  set(path: readonly Key[], { value, origin }: Piece): void {
    const draft = this.edit()
    const key = path.at(-1)
    if (key === undefined) {
      draft.value = value
      return
    }
    let parent = (draft.value = containerFor(draft.value, path[0]))
    for (const [depth, step] of path.entries()) {
      // Pairs the items with their text while they are still as they were read.
      if (Array.isArray(parent)) originOf(parent, step, this.nodeAt(path.slice(0, depth)))
      if (depth === path.length - 1) break
      const child = containerFor(childOf(parent, step), path[depth + 1])
      setChild(parent, step, child)
      parent = child
    }
    setChild(parent, key, value)
    if (origin) recordMove(parent, key, origin, this.nodeAt(path.slice(0, -1)))
  }

  delete(path: readonly Key[]): void {
    const key = path.at(-1)
    if (key === undefined || valueAt(this.value, path) === undefined) return
    const parent = valueAt(this.edit().value, path.slice(0, -1)) as Collection
    const inList = path.some((step) => typeof step === 'number')
    removeSlot(parent, key, inList ? this.nodeAt(path.slice(0, -1)) : undefined)
  }

  /** The value at a path together with its text, for `set` to put elsewhere once it is deleted here. */
  lift(path: readonly Key[]): Piece | undefined {
    const value = valueAt(this.edit().value, path)
    if (value === undefined) return undefined
    const origin = this.entryAt(path)
    if (path.length === 0 && isMap(value)) {
      // A whole document has no entry of its own, so each of its keys brings its text.
      for (const key of Object.keys(value)) {
        const child = originOf(value, key, this.root())
        if (child) recordMove(value, key, child, undefined)
      }
    }
    return { value, origin }
  }

  /** The file's text. An edited one is parsed again, and refused unless it holds exactly the intended value. */
  text(): string {
    if (!this.draft || !this.isChanged) return this.source
    const before = normalize(this.source)
    const text = render(before, this.root(), this.draft.value, this.style)
    if (!this.says(text, this.draft.value)) {
      throw new Refusal(
        `${this.name} uses a YAML form that cannot be edited safely, so nothing was written. ` +
          'Rewrite the part that changes as plain "key: value" lines and run again.',
        'cannot-edit',
      )
    }
    return this.dress(text, before)
  }

  private says(text: string, value: Value): boolean {
    try {
      return same(parseYaml(text, this.name), value)
    } catch (error) {
      if (error instanceof Refusal) return false
      throw error
    }
  }

  /** Puts back what `normalize` took away. */
  private dress(text: string, before: string): string {
    const { source } = this
    const lacksFinalNewline = before !== '' && !/[\r\n]$/.test(source)
    // A new `|` scalar at the very end needs its line end.
    const needsNewline = (): boolean =>
      /\n\s*\n$/.test(text) || (this.endsInBlockScalar(text) && !this.endsInBlockScalar(before))
    let dressed = lacksFinalNewline && !needsNewline() ? text.replace(/\r?\n$/, '') : text
    if (source.includes('\r') && !source.includes('\n')) dressed = dressed.replaceAll('\n', '\r')
    return (source.startsWith('\ufeff') ? '\ufeff' : '') + dressed
  }

  private endsInBlockScalar(text: string): boolean {
    const root = parseSyntax(text, this.name)
    const last = root && [...nodesIn(root)].at(-1)
    return last !== undefined && last.block && last.end === text.length
  }

  private edit(): Draft {
    return (this.draft ??= { value: copy(this.original) })
  }

  private root(): Node | undefined {
    return (this.edit().syntax ??= { root: parseSyntax(normalize(this.source), this.name) }).root
  }

  private nodeAt(path: readonly Key[]): Node | undefined {
    return path.length === 0 ? this.root() : this.entryAt(path)?.node
  }

  private entryAt(path: readonly Key[]): Entry | undefined {
    let value: Value | undefined = this.value
    let node = this.root()
    let entry: Entry | undefined
    for (const key of path) {
      entry = isCollection(value) ? originOf(value, key, node) : undefined
      node = entry?.node
      value = childOf(value, key)
    }
    return entry
  }
}

function containerFor(value: Value | undefined, key: Key | undefined): Collection {
  const wantsList = typeof key === 'number'
  if (isCollection(value) && Array.isArray(value) === wantsList) return value
  return wantsList ? [] : {}
}

/** A value as the text of a new file. */
export function toYaml(value: Value): string {
  return render('', undefined, value, DEFAULT_STYLE)
}

export function pieceOf({ value, origin }: Piece, key: Key): Piece | undefined {
  const child = childOf(value, key)
  return child === undefined || !isCollection(value)
    ? undefined
    : { value: child, origin: originOf(value, key, origin?.node) }
}

export function assemble(collection: Collection, pieces: [Key, Piece][]): Piece {
  for (const [key, { value, origin }] of pieces) {
    setChild(collection, key, value)
    if (origin) recordMove(collection, key, origin, undefined)
  }
  return { value: collection }
}
