import { Refusal } from '../errors-and-logs/refusal.js'
import type { Piece, YamlDocument } from '../yaml/document.js'
import type { Style } from '../yaml/style.js'
import { childOf, isCollection, isMap, same, type Value, valueAt, type ValueMap } from '../yaml/value.js'
import { companionOf, DECRYPTED, familyOf, isCompanion } from './file-path.js'
import type { FileTree, RepoFile } from './file-tree.js'
import { childLayers, type Layers } from './layers.js'
import { type FileRule, kindOf, type Layout, type Names } from './layout.js'
import type { Path } from './path.js'

const LAYERS = ['plain', 'secret'] as const
type Layer = (typeof LAYERS)[number]

export interface UnitContext {
  tree: FileTree
  layout: Layout
  styleForNewFiles(): Style
  /** Whether the repo keeps its companions encrypted, and works on decrypted copies. */
  usesDecryptedCopies: boolean
}

export function refuseEncrypted(document: YamlDocument): void {
  if (childOf(document.value, 'sops') === undefined) return
  const { name } = document
  throw new Refusal(
    `${name} is encrypted with SOPS, and an edit would corrupt it. Decrypt it beside itself ` +
      `(sops -d ${name} > ${name}${DECRYPTED}), run again, then encrypt the result back.`,
    'sops',
  )
}

/** A file and its companion, which together hold one node of the tree. Paths here start at that node. */
export class Unit {
  private plain: YamlDocument | undefined
  private secret: YamlDocument | undefined
  team: string | undefined
  name: string | undefined

  constructor(
    private readonly context: UnitContext,
    readonly rule: FileRule,
    readonly file: string,
    names: Names,
  ) {
    this.team = names.team
    this.name = names.name
  }

  /** `present` names the files to read, decrypted copies in place of their originals. */
  load(present: { plain?: string; secret?: string }): this {
    for (const layer of LAYERS) {
      const path = present[layer]
      const document = path === undefined ? undefined : this.context.tree.document(path)
      if (document && document.value !== null && !isMap(document.value) && this.rule.kind !== undefined) {
        throw new Refusal(
          `${document.name} must be a map with kind, metadata and spec. Correct it or move it away.`,
          'cannot-edit',
        )
      }
      this[layer] = document
    }
    if (isCompanion(this.file) && !this.secret) [this.plain, this.secret] = [undefined, this.plain]
    if (this.rule.nameFrom === 'metadata') {
      const name = valueAt(this.plain?.value ?? this.secret?.value, ['metadata', 'name'])
      if (typeof name === 'string' || typeof name === 'number') this.name = String(name)
    }
    return this
  }

  layersAt(path: Path): Layers {
    return path.reduce(childLayers, { plain: this.contentOf(this.plain), secret: this.contentOf(this.secret) })
  }

  /** Replaces a node. A layer with no piece loses what it held there. */
  put(path: Path, pieces: Layers<Piece>): void {
    // A node that lives in a companion alone gets no plain file.
    const plainGoesTo = !this.plain && this.secret && !pieces.secret ? 'secret' : 'plain'
    const wanted: Layers<Piece> = plainGoesTo === 'plain' ? pieces : { secret: pieces.plain }
    for (const layer of LAYERS) {
      const piece = wanted[layer]
      const held = valueAt(this.contentOf(this[layer]), path)
      if (piece) {
        if (piece.origin || !same(held, piece.value)) this.write(layer, path, piece)
      } else if (held === undefined) this.clearTheWay(layer, path)
      else if (typeof path.at(-1) === 'string') this.editable(layer).delete(this.inDocument(path))
      else this.write(layer, path, { value: {} })
    }
  }

  delete(path: Path): void {
    for (const layer of this.layersHolding(path)) this.editable(layer).delete(this.inDocument(path))
  }

  lift(path: Path): Layers<Piece> {
    const pieces: Layers<Piece> = {}
    const visible = this.layersAt(path)
    for (const layer of LAYERS) {
      const document = this[layer]
      if (!document || visible[layer] === undefined) continue
      refuseEncrypted(document)
      pieces[layer] = document.lift(this.inDocument(path)) ?? { value: {} }
    }
    return pieces
  }

  /** Takes the files out of the repo. They are in the order of `familyOf`. */
  detach(): (RepoFile | undefined)[] {
    const { tree } = this.context
    return familyOf(this.file).map((path) => (tree.kind(path) === 'file' ? tree.detach(path) : undefined))
  }

  /** Takes over another unit's files with all their text, and relabels them. */
  adopt(other: Unit, files: (RepoFile | undefined)[]): void {
    this.detach()
    for (const [index, path] of familyOf(this.file).entries()) {
      if (files[index]) this.context.tree.attach(path, files[index])
    }
    this.plain = other.plain
    this.secret = other.secret
    this.relabel()
  }

  relabel(): void {
    const { teamLabel = '' } = this.context.layout
    for (const layer of LAYERS) {
      for (const path of [['kind'], ['metadata', 'name'], ['metadata', 'labels', teamLabel]]) {
        const value = valueAt(this.envelope(), path)
        const present = valueAt(this[layer]?.value, path)
        if (value !== undefined && present !== undefined && value !== present) this.editable(layer).set(path, { value })
      }
    }
  }

  private contentOf(document: YamlDocument | undefined): Value | undefined {
    if (!document || document.value === null) return undefined
    return this.rule.kind === undefined ? document.value : (childOf(document.value, 'spec') ?? {})
  }

  private layersHolding(path: Path): Layer[] {
    return LAYERS.filter((layer) => valueAt(this.contentOf(this[layer]), path) !== undefined)
  }

  private inDocument(path: Path): Path {
    return this.rule.kind === undefined ? path : ['spec', ...path]
  }

  private write(layer: Layer, path: Path, piece: Piece): void {
    const document = this.editable(layer)
    for (const [depth, step] of path.entries()) {
      if (typeof step !== 'number') continue
      const list = this.inDocument(path.slice(0, depth))
      const items = valueAt(document.value, list)
      // Lists merge by index, so the items before this one must hold their places.
      for (let index = Array.isArray(items) ? items.length : 0; index < step; index++) {
        document.set([...list, index], { value: {} })
      }
    }
    document.set(this.inDocument(path), piece)
  }

  /** A scalar on the way to the path would hide, or be hidden by, what the other layer now holds. */
  private clearTheWay(layer: Layer, path: Path): void {
    let value = this.contentOf(this[layer])
    for (const [depth, step] of path.entries()) {
      if (value === undefined) return
      if (!isCollection(value) || Array.isArray(value) !== (typeof step === 'number')) {
        this.write(layer, path.slice(0, depth), { value: typeof step === 'number' ? [] : {} })
        return
      }
      value = childOf(value, step)
    }
  }

  private editable(layer: Layer): YamlDocument {
    const { tree, usesDecryptedCopies } = this.context
    // Where companions are encrypted, a new one must not be a file that git picks up in the clear.
    const path = layer === 'plain' ? this.file : companionOf(this.file) + (usesDecryptedCopies ? DECRYPTED : '')
    const document = (this[layer] ??= tree.create(path, this.plain?.style ?? this.context.styleForNewFiles()))
    refuseEncrypted(document)
    if (document.value === null && this.rule.kind !== undefined)
      document.set([], { value: { ...this.envelope(), spec: {} } })
    return document
  }

  envelope(): ValueMap {
    if (this.rule.kind === undefined) return {}
    const { teamLabel } = this.context.layout
    const labels: ValueMap = teamLabel && this.team !== undefined ? { labels: { [teamLabel]: this.team } } : {}
    const name = this.name ?? this.team ?? this.rule.steps.at(-1) ?? 'values'
    const kind = kindOf(this.rule, this.name)
    return { ...(kind ? { kind } : {}), metadata: { name, ...labels } }
  }
}
