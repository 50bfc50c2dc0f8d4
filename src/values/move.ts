import { assemble, type Piece, pieceOf } from '../yaml/document.js'
import { entriesOf, isCollection, isMap, type Key, type Value } from '../yaml/value.js'
import type { RepoFile } from './file-tree.js'
import { childLayers, type Layers, merge } from './layers.js'
import { childMounts, type Mount } from './mounts.js'
import { type Path, startsWith } from './path.js'
import type { Repo } from './repo.js'
import { Unit } from './unit.js'

/** A node between two places: whole files, a part of one, or a branch that holds several. */
type Load =
  | { unit: Unit; files: (RepoFile | undefined)[] }
  | { pieces: Layers<Piece> }
  | { children: [Key, Load][]; isList: boolean }

/** Moves a node with its comments. Each part stays in its layer, so that a secret lands in a companion. */
export function move(repo: Repo, from: Path, to: Path): void {
  if (repo.shape(from) === undefined || (from.length === to.length && startsWith(to, from))) return
  put(repo, to, take(repo, from, to))
}

function take(repo: Repo, from: Path, to: Path): Load {
  const { mount, rest } = repo.mounts.locate(from)
  if (mount instanceof Unit && (rest.length > 0 || startsWith(to, from))) {
    const pieces = mount.lift(rest)
    if (rest.length > 0) repo.delete(from)
    else mount.put([], {})
    return { pieces }
  }
  repo.mounts.remove(from)
  return detach(mount)
}

function detach(mount: Mount): Load {
  if (mount instanceof Unit) return { unit: mount, files: mount.detach() }
  return { children: childMounts(mount).map(([key, child]) => [key, detach(child)]), isList: Array.isArray(mount) }
}

function put(repo: Repo, to: Path, load: Load): void {
  const place = repo.placeFor(to, outline(load))
  if (!place) {
    repo.delete(to)
    for (const [key, child] of childrenOf(load)) put(repo, [...to, key], child)
    return
  }
  const { unit, rest } = place
  if (rest.length === 0 && 'unit' in load && (load.unit.rule.kind === undefined) === (unit.rule.kind === undefined)) {
    unit.adopt(load.unit, load.files)
    return
  }
  const pieces = piecesOf(load)
  if (unit.rule.isItem && rest.length === 1 && rest[0] === 'name') repo.set(to, outline(load))
  else unit.put(rest, pieces)
}

function valuesOf({ plain, secret }: Layers<Piece>): Layers {
  return { plain: plain?.value, secret: secret?.value }
}

/** Enough of the load's value to find its place. */
function outline(load: Load): Value {
  if ('unit' in load) return load.unit.rule.isItem ? { name: load.unit.name ?? null } : {}
  return 'pieces' in load ? (merge(valuesOf(load.pieces)) ?? null) : load.isList ? [] : {}
}

function childrenOf(load: Load): [Key, Load][] {
  if ('children' in load) return load.children
  const pieces = piecesOf(load)
  const value = merge(valuesOf(pieces))
  return (isCollection(value) ? entriesOf(value) : []).map(([key]) => {
    const visible = childLayers(valuesOf(pieces), key)
    const child = (layer: keyof Layers): Piece | undefined =>
      pieces[layer] && visible[layer] !== undefined ? pieceOf(pieces[layer], key) : undefined
    return [key, { pieces: { plain: child('plain'), secret: child('secret') } }]
  })
}

function piecesOf(load: Load): Layers<Piece> {
  if ('pieces' in load) return load.pieces
  if ('unit' in load) {
    const pieces = load.unit.lift([])
    const named = (pieces.plain ?? pieces.secret)?.value
    if (load.unit.rule.isItem && isMap(named)) named.name = load.unit.name ?? null
    return pieces
  }
  const children = load.children.map(([key, child]) => [key, piecesOf(child)] as const)
  const layer = (name: keyof Layers): Piece | undefined => {
    if (name === 'secret' && children.every(([, pieces]) => !pieces.secret)) return undefined
    const held = children.flatMap(([key, pieces]): [Key, Piece][] => {
      const piece = pieces[name] ?? (load.isList ? { value: {} } : undefined)
      return piece ? [[key, piece]] : []
    })
    return assemble(load.isList ? [] : {}, held)
  }
  return { plain: layer('plain'), secret: layer('secret') }
}
