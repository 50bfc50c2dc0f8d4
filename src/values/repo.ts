import { Refusal } from '../errors-and-logs/refusal.js'
import { DEFAULT_STYLE, type Style } from '../yaml/style.js'
import {
  childOf,
  type Collection,
  copy,
  entriesOf,
  isCollection,
  isFilled,
  isMap,
  type Key,
  setChild,
  stringsIn,
  type Value,
} from '../yaml/value.js'
import { FileTree } from './file-tree.js'
import { divide, type Layers, merge } from './layers.js'
import type { Layout } from './layout.js'
import { childMounts, type Mount, Mounts, unitsIn } from './mounts.js'
import { formatPath, type Path } from './path.js'
import { isEncrypted, KnownSecrets, masked } from './secrets.js'
import { stampDocument } from './stamp.js'
import type { Store } from './store.js'
import { Unit, type UnitContext } from './unit.js'

export type Shape = 'map' | 'list' | 'scalar' | 'null'

/** A values repo as one tree, read from a store and edited in memory. */
export class Repo {
  readonly files: FileTree
  readonly secrets = new KnownSecrets()
  private readonly context: UnitContext
  private built: Mounts | undefined
  private isOutOfOrder = false
  private style: Style | undefined

  constructor(
    readonly store: Store,
    readonly layout: Layout,
  ) {
    this.files = new FileTree(store)
    const styleForNewFiles = (): Style =>
      (this.style ??= { ...(stampDocument(this)?.style ?? DEFAULT_STYLE), json: false })
    this.context = { tree: this.files, layout, usesDecryptedCopies: false, styleForNewFiles }
  }

  get mounts(): Mounts {
    return (this.built ??= new Mounts(this.context))
  }

  get styleForNewFiles(): Style {
    return this.context.styleForNewFiles()
  }

  /** To be called after files were added, moved or deleted directly. */
  remount(): void {
    this.built = undefined
    this.isOutOfOrder = false
  }

  /** Sorts the lists of files again. Until then indexes hold still, so that one operation can rely on them. */
  settle(): void {
    if (this.isOutOfOrder) this.remount()
  }

  /** Gives a repo that has none its version file. */
  stamp(version: number): void {
    const { versionFile, versionPath } = this.layout
    if (stampDocument(this) === undefined) {
      const document = this.files.create(versionFile, DEFAULT_STYLE)
      this.remount()
      const unit = unitsIn(this.mounts.locate([]).mount).find(({ file }) => file === versionFile)
      document.set([], { value: unit?.envelope() ?? {} })
    }
    stampDocument(this)?.set(versionPath, { value: version })
  }

  shape(path: Path): Shape | undefined {
    const { mount, rest } = this.mounts.locate(path)
    if (!(mount instanceof Unit)) return rest.length > 0 ? undefined : Array.isArray(mount) ? 'list' : 'map'
    const { plain, secret } = layersOf(mount, rest)
    const value = secret === undefined ? plain : secret
    if (value === undefined) return undefined
    return value === null ? 'null' : Array.isArray(value) ? 'list' : isMap(value) ? 'map' : 'scalar'
  }

  keys(path: Path): Key[] {
    const { mount, rest } = this.mounts.locate(path)
    if (!(mount instanceof Unit)) return rest.length > 0 ? [] : [...mount.keys()]
    const value = merge(layersOf(mount, rest))
    return isCollection(value) ? entriesOf(value).map(([key]) => key) : []
  }

  get(path: Path): Value | undefined {
    return this.read(path, (layers) => {
      this.secrets.add(layers.secret)
      return merge(layers)
    })
  }

  /** The whole tree, fit to print. */
  getMasked(): Value {
    const hide = ({ plain, secret }: Layers): Value | undefined =>
      merge({ plain, secret: secret === undefined ? undefined : masked(secret, true) })
    return masked(this.read([], hide) ?? {})
  }

  set(path: Path, value: Value): void {
    if ([...stringsIn(value)].some((text) => isEncrypted(text) && this.secrets.foundIn(text))) {
      throw new Refusal(
        `${formatPath(path)} would get a value that SOPS encrypted for another place. Decrypt its file to a .dec copy and run again.`,
        'sops',
      )
    }
    const place = this.placeFor(path, value)
    if (!place) {
      this.setAboveFiles(path, value as Collection)
      return
    }
    const { unit, rest } = place
    if (isItemName(unit, rest)) {
      this.renameItem(path.slice(0, -1), value)
      return
    }
    const old = unit.layersAt(rest)
    const isWholeItem = unit.rule.isItem && rest.length === 0 && isMap(value)
    const content = isWholeItem ? withOwnName(value, childOf(merge(old), 'name')) : value
    const { plain, secret } = divide(copy(content), old, this.secrets.foundIn)
    unit.put(rest, {
      plain: plain === undefined ? undefined : { value: plain },
      secret: secret === undefined ? undefined : { value: secret },
    })
    if (isWholeItem && value.name !== undefined) this.renameItem(path, value.name)
  }

  delete(path: Path): void {
    if (this.shape(path) === undefined) return
    const { mount, rest } = this.mounts.locate(path)
    if (mount instanceof Unit && rest.length > 0) {
      if (isItemName(mount, rest))
        throw new Refusal(
          `${formatPath(path)} names ${mount.file} and cannot be removed. Delete the whole item.`,
          'cannot-edit',
        )
      mount.delete(rest)
    } else {
      for (const unit of unitsIn(mount)) unit.detach()
      this.mounts.remove(path)
    }
  }

  /** The unit that holds the path, added if need be. Nothing where the path lies above the files. */
  placeFor(path: Path, value: Value): { unit: Unit; rest: Path } | undefined {
    this.refuseMisfit(path)
    const name = childOf(value, 'name')
    const found = this.mounts.locate(path).mount
    const unit = found instanceof Unit ? found : this.mounts.add(path, typeof name === 'string' ? name : undefined)
    const { rest } = this.mounts.locate(path)
    if (unit && (rest.length > 0 || isMap(value) || unit.rule.kind === undefined)) {
      this.isOutOfOrder ||= unit.rule.isItem && (rest.length === 0 || rest[0] === (unit.rule.orderBy ?? 'name'))
      return { unit, rest }
    }
    if (!unit && isCollection(value) && this.mounts.isAboveFiles(path)) return undefined
    throw new Refusal(
      `${formatPath(path)} has no file to go to in this layout. Put it under a path that a file holds, ` +
        'give a list item a name, or add a file for it to the "layout" of the registry.',
      'cannot-edit',
    )
  }

  private refuseMisfit(path: Path): void {
    for (const [depth, step] of path.entries()) {
      const parent = path.slice(0, depth)
      const shape = this.shape(parent)
      const wanted = typeof step === 'number' ? 'list' : 'map'
      if (shape === (wanted === 'list' ? 'map' : 'list') && this.keys(parent).length > 0) {
        throw new Refusal(
          `Cannot set ${formatPath(path)}: ${formatPath(parent)} is a ${shape}, not a ${wanted}. Correct the path or the value.`,
          'cannot-edit',
        )
      }
      if (typeof step === 'number' && step > 0 && this.shape([...parent, step - 1]) === undefined) {
        throw new Refusal(
          `Cannot set ${formatPath(path)}: the list has no item ${step - 1}. Correct the index.`,
          'cannot-edit',
        )
      }
    }
  }

  private setAboveFiles(path: Path, value: Collection): void {
    if (!Array.isArray(value)) {
      for (const key of this.keys(path).toReversed()) if (childOf(value, key) === undefined) this.delete([...path, key])
      for (const [key, child] of Object.entries(value)) this.set([...path, key], child)
      return
    }
    if (this.shape(path) === 'map' && !isFilled(value)) this.delete(path)
    // Items are matched by name, so that each keeps its file.
    const unmatched = new Map<Value | undefined, number[]>()
    const keys = this.keys(path)
    for (const index of keys) {
      const name = this.get([...path, index, 'name'])
      unmatched.set(name, [...(unmatched.get(name) ?? []), Number(index)])
    }
    let end = keys.length
    for (const item of value) this.set([...path, unmatched.get(childOf(item, 'name'))?.shift() ?? end++], item)
    for (const index of [...unmatched.values()].flat().sort((left, right) => right - left))
      this.delete([...path, index])
  }

  private renameItem(path: Path, name: Value): void {
    const { mount: list } = this.mounts.locate(path.slice(0, -1))
    const { mount: item } = this.mounts.locate(path)
    if (!(item instanceof Unit) || !Array.isArray(list) || name === item.name) return
    if (typeof name !== 'string')
      throw new Refusal(`${formatPath(path)}.name must be a string: it names ${item.file}.`, 'cannot-edit')
    if (item.rule.nameFrom === 'metadata') {
      item.name = name
      item.relabel()
    } else {
      const renamed = this.mounts.newUnit(item.rule, { team: item.team, name })
      renamed.adopt(item, item.detach())
      list[Number(path.at(-1))] = renamed
    }
  }

  private read(path: Path, combine: (layers: Layers) => Value | undefined): Value | undefined {
    const gather = (mount: Mount, rest: Path): Value | undefined => {
      if (mount instanceof Unit) {
        const value = combine(layersOf(mount, rest))
        return value === undefined ? undefined : copy(value)
      }
      if (rest.length > 0) return undefined
      const collection = Array.isArray(mount) ? [] : {}
      for (const [key, child] of childMounts(mount)) {
        const value = gather(child, [])
        if (value !== undefined) setChild(collection, key, value)
      }
      return collection
    }
    const { mount, rest } = this.mounts.locate(path)
    return gather(mount, rest)
  }
}

function isItemName(unit: Unit, path: Path): boolean {
  return unit.rule.isItem && path.length === 1 && path[0] === 'name'
}

/** A list item's name comes from its file, not from its content. */
function layersOf(unit: Unit, path: Path): Layers {
  if (isItemName(unit, path)) return { plain: unit.name }
  const layers = unit.layersAt(path)
  if (!unit.rule.isItem || path.length > 0) return layers
  return {
    plain: withOwnName(isMap(layers.plain) ? layers.plain : {}, unit.name),
    secret: isMap(layers.secret) ? withOwnName(layers.secret, undefined) : layers.secret,
  }
}

function withOwnName(item: Record<string, Value>, name: Value | undefined): Value {
  const content = { ...item }
  if (name === undefined) delete content.name
  else content.name = name
  return content
}
