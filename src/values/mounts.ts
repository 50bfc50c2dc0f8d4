import escapeRegExp from 'lodash/escapeRegExp.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { type Key } from '../yaml/value.js'
import { DECRYPTED, familyOf, isCompanion, joinPath, plainName, splitPath } from './file-path.js'
import { merge } from './layers.js'
import { agree, type FileRule, fill, type Names } from './layout.js'
import { formatPath, type Path } from './path.js'
import { Unit, type UnitContext } from './unit.js'

/** The top of the values tree, down to where the files begin. */
export type Mount = Unit | Unit[] | Map<string, Mount>

export interface Location {
  /** The deepest mount on the path. */
  mount: Mount
  /** The steps below it. */
  rest: Path
}

export function childMounts(mount: Exclude<Mount, Unit>): [Key, Mount][] {
  return [...mount.entries()]
}

export function unitsIn(mount: Mount): Unit[] {
  return mount instanceof Unit ? [mount] : [...mount.values()].flatMap(unitsIn)
}

/** Which unit holds which node. Building it reads every file that the layout names. */
export class Mounts {
  private root: Mount = new Map()

  constructor(private readonly context: UnitContext) {
    for (const rule of context.layout.rules) this.find(rule, '', rule.file.split('/').map(matcherFor), {})
  }

  locate(path: Path): Location {
    let mount = this.root
    let depth = 0
    for (const step of path) {
      if (mount instanceof Unit) break
      const child = Array.isArray(mount)
        ? typeof step === 'number' && mount[step]
        : typeof step === 'string' && mount.get(step)
      if (!child) break
      mount = child
      depth++
    }
    return { mount, rest: path.slice(depth) }
  }

  /** Whether files of the layout lie below the path. */
  isAboveFiles(path: Path): boolean {
    return this.context.layout.rules.some(
      (rule) => path.length < rule.steps.length + Number(rule.isItem) && agree(rule, path),
    )
  }

  /** Adds the unit that would hold the path, if the layout has one. Its files appear when it is written to. */
  add(path: Path, itemName: string | undefined): Unit | undefined {
    for (const rule of this.context.layout.rules) {
      const names = agree(rule, path)
      if (!names || path.length < rule.steps.length + Number(rule.isItem)) continue
      if (rule.isItem && (itemName === undefined || path.length > rule.steps.length + 1)) return undefined
      const unit = this.newUnit(rule, rule.isItem ? { ...names, name: itemName } : names)
      this.mount(unit)
      return unit
    }
    return undefined
  }

  newUnit(rule: FileRule, names: Names): Unit {
    for (const name of [names.team, names.name]) {
      if (
        name !== undefined &&
        (/^\.|^$|[/\\\p{Cc}]/u.test(name) || isCompanion(name) || Buffer.byteLength(name) > 230)
      ) {
        throw new Refusal(
          `"${name}" cannot be part of a file name, so its value has no file to go to. Rename it.`,
          'bad-values',
        )
      }
    }
    const isTaken = (file: string): boolean => familyOf(file).some((path) => this.context.tree.kind(path))
    let file = fill(rule.file, names)
    for (let copy = 2; rule.nameFrom === 'metadata' && isTaken(file); copy++) {
      file = fill(rule.file, { ...names, name: `${names.name ?? ''}-${copy}` })
    }
    if (rule.nameFrom !== 'metadata' && rule.isItem && isTaken(file)) {
      throw new Refusal(
        `${file} already holds an item named "${names.name ?? ''}". Give each item its own name.`,
        'bad-values',
      )
    }
    return new Unit(this.context, rule, file, names)
  }

  /** Takes a mount out of the tree, and leaves its files to the caller. */
  remove(path: Path): void {
    const key = path.at(-1)
    const { mount } = this.locate(path.slice(0, -1))
    if (key === undefined) this.root = new Map()
    else if (Array.isArray(mount)) mount.splice(Number(key), 1)
    else if (mount instanceof Map) mount.delete(String(key))
  }

  private find(rule: FileRule, folder: string, [matcher, ...deeper]: Matcher[], names: Names): void {
    if (!matcher) return
    const children = this.context.tree.children(folder)
    if (deeper.length > 0) {
      for (const [name, kind] of children) {
        const found = kind === 'folder' ? matcher(name) : undefined
        if (found) this.find(rule, joinPath(folder, name), deeper, { ...names, ...found })
      }
      return
    }

    const families = new Map<string, { plain?: string; secret?: string }>()
    for (const [name, kind] of children) {
      if (kind !== 'file' || (!name.endsWith(DECRYPTED) && children.has(name + DECRYPTED))) continue
      // `secrets.yaml` is a file in its own right: there is no `yaml` for it to accompany.
      const accompanies = isCompanion(name) && matcher(plainName(name)) !== undefined
      const main = accompanies ? plainName(name) : name.replace(/\.dec$/, '')
      families.set(main, { ...families.get(main), [accompanies ? 'secret' : 'plain']: joinPath(folder, name) })
    }
    let list: Mount | undefined
    for (const [name, family] of families) {
      const found = matcher(name)
      if (!found) continue
      if (family.secret?.endsWith(DECRYPTED)) this.context.usesDecryptedCopies = true
      const unit = new Unit(this.context, rule, joinPath(folder, name), { ...names, ...found }).load(family)
      if (!rule.isItem || merge(unit.layersAt([])) !== undefined) list = this.mount(unit)
    }
    if (Array.isArray(list)) sort(list, rule.orderBy ?? 'name')
  }

  /** Returns the unit, or the list that it joined. */
  private mount(unit: Unit): Mount {
    const path = unit.rule.steps.map(
      (step) => (step === '{team}' ? unit.team : step === '{name}' ? unit.name : step) ?? '',
    )
    const { mount, rest } = this.locate(path)
    if (Array.isArray(mount) && rest.length === 0 && unit.rule.isItem) {
      mount.push(unit)
      return mount
    }
    const rival = mount instanceof Map && rest.length > 0 ? undefined : unitsIn(mount)[0]
    if (rival) {
      throw new Refusal(
        `${rival.file} and ${unit.file} both hold ${formatPath(path) || 'the values'}. Remove or rename one.`,
        'bad-values',
      )
    }
    const added = unit.rule.isItem ? [unit] : unit
    const [first, ...others] = rest.map(String)
    const branch = others.reduceRight<Mount>((child, key) => new Map([[key, child]]), added)
    if (first === undefined) this.root = branch
    else if (mount instanceof Map) mount.set(first, branch)
    return added
  }
}

type Matcher = (name: string) => Names | undefined

function matcherFor(segment: string): Matcher {
  if (!segment.includes('{')) return (name) => (name === segment ? {} : undefined)
  // Hidden files are editors' and operating systems' own.
  const pattern = new RegExp(`^(?!\\.)${escapeRegExp(segment).replace(/\\\{(team|name)\\\}/g, '(?<$1>.+)')}$`)
  return (name) => pattern.exec(name)?.groups
}

let collator: Intl.Collator | undefined

function sort(items: Unit[], key: string): void {
  if (items.length < 2) return
  const { compare } = (collator ??= new Intl.Collator('en'))
  const rank = (unit: Unit): string => {
    const value = key === 'name' ? unit.name : merge(unit.layersAt([key]))
    return typeof value === 'string' ? value : ''
  }
  items.sort(
    (left, right) => compare(rank(left), rank(right)) || compare(splitPath(left.file)[1], splitPath(right.file)[1]),
  )
}
