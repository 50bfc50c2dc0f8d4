import assert from 'node:assert/strict'
import fc from 'fast-check'
import type { YamlDocument } from '../../src/yaml/document.js'
import { deleting, moving, setting } from './editing.js'

/** A key of a chart's values, with the comments that its author wrote for it. Names and comments are unique. */
interface Setting {
  name: string
  children?: Setting[]
  value: unknown
  above: string[]
  beside?: string
  below: string[]
  /** The words of its `@param` line, which may stand far away. */
  param?: string
  /** Titles and commented-out keys among its children. */
  free: string[]
}

const LEAVES: [string, unknown][] = [
  ['text', 'text'],
  ['0644', 420],
  ['"off"', 'off'],
  ['{}', {}],
  ['[]', []],
]

/** Values in the comment styles of real charts, and a model of whose each comment is. */
export class Chart {
  readonly text: string
  private readonly root: Setting = { name: '', value: {}, above: [], below: [], free: [] }
  private readonly lines: string[] = []
  private count = 0

  constructor(private readonly choices: number[]) {
    if (this.pick(2)) this.free(this.root, '', [`# Default values for ${this.unique()}`])
    this.block(this.root, '', [])
    this.text = `${this.lines.join('\n')}\n`
  }

  get value(): any {
    const valueOf = ({ children, value }: Setting): unknown =>
      children ? Object.fromEntries(children.map((child) => [child.name, valueOf(child)])) : value
    return valueOf(this.root)
  }

  /** Makes one random edit to the model and to the document alike. */
  edit(document: YamlDocument) {
    const all = this.all()
    if (all.length === 0) return
    const { setting: chosen, parent, path } = all[this.pick(all.length)]
    const kind = this.pick(5)
    if (kind === 0 && !chosen.children) {
      chosen.value = 'changed'
      return setting(path, chosen.value)(document)
    }
    parent.children = parent.children!.filter((child) => child !== chosen)
    if (kind < 2) return deleting(path)(document)
    const places = [{ setting: this.root, path: '' }, ...this.all().filter((each) => each.setting.children)]
    const place = places[this.pick(places.length)]
    if (this.pick(2)) chosen.name = `key${this.count++}`
    const group = kind === 2 ? { ...this.root, name: `key${this.count++}`, children: [chosen], free: [] } : undefined
    place.setting.children!.push(group ?? chosen)
    moving(path, [place.path, group?.name, chosen.name].filter(Boolean).join('.'))(document)
  }

  /** Checks, with no help from the editor, that each comment stands with its owner and that no other is left. */
  check(text: string) {
    const lines = text.split(/\r?\n/).map((line) => line.trim())
    const expected = [...this.root.free]
    for (const { setting: each, path } of this.all()) {
      const { name, above, beside, below, param, free } = each
      const at = lines.findIndex((line) => line.startsWith(`${name}:`))
      const before = lines.slice(0, at).filter((line) => !line.startsWith('## @param'))
      assert.deepEqual(before.slice(before.length - above.length), above, `above ${path}`)
      assert.deepEqual(lines.slice(at + 1, at + 1 + below.length), below, `below ${path}`)
      assert.equal(/ (#.*)/.exec(lines[at])?.[1], beside, `beside ${path}`)
      expected.push(
        ...above,
        ...below,
        ...free,
        ...(beside ? [beside] : []),
        ...(param ? [`## @param ${path} ${param}`] : []),
      )
    }
    assert.deepEqual(lines.flatMap((line) => /#.*/.exec(line) ?? []).sort(), expected.sort())
    assert.doesNotMatch(text, /\n\r?\n\r?\n/)
  }

  private all(parent = this.root, prefix = ''): { setting: Setting; parent: Setting; path: string }[] {
    return (parent.children ?? []).flatMap((child) => [
      { setting: child, parent, path: prefix + child.name },
      ...this.all(child, `${prefix}${child.name}.`),
    ])
  }

  private pick(options: number) {
    return (this.choices.pop() ?? 0) % options
  }

  private unique() {
    return `n${this.count++}`
  }

  private free(parent: Setting, pad: string, comments: string[]) {
    parent.free.push(...comments)
    this.lines.push(...comments.map((comment) => pad + comment))
  }

  private block(parent: Setting, pad: string, path: string[], names = this.names()) {
    parent.children = names
    const isShared = names.length > 1 && this.pick(5) === 4
    if (isShared) this.params(names, pad, path)
    for (const [index, each] of names.entries()) {
      if (index > 0 && this.pick(3) === 2) this.lines.push('')
      const isFirstOfShared = isShared && index === 0
      if (!isFirstOfShared) this.between(parent, pad, index)
      const style = isFirstOfShared ? 0 : this.pick(5)
      if (style === 1) each.above = [`# Explains ${each.name} in ${this.unique()} ways.`]
      if (style === 2) each.above = [`# -- Documents ${this.unique()}`, `# @default -- ${this.unique()}`]
      if (style === 3 && !each.param) this.params([each], pad, path)
      const children = path.length < 2 && this.pick(3) === 2 ? this.names() : undefined
      if (children && style === 4) this.params(children, pad, [...path, each.name])
      this.lines.push(...each.above.map((comment) => pad + comment))
      if (this.pick(4) === 3) each.beside = `# beside ${this.unique()}`
      const [written, value] = LEAVES[this.pick(LEAVES.length)]
      each.value = value
      this.lines.push([`${pad}${each.name}:`, !children && written, each.beside].filter(Boolean).join(' '))
      if (children) this.block(each, `${pad}  `, [...path, each.name], children)
      else if (typeof value === 'object' && this.pick(3) > 0) {
        each.below = [written === '[]' ? `# - effect: ${this.unique()}` : `# disk: ${this.unique()}`]
        this.lines.push(pad + '  '.repeat(this.pick(2)) + each.below[0])
      }
    }
  }

  private between(parent: Setting, pad: string, index: number) {
    const style = this.pick(8)
    if (style === 5) this.free(parent, pad, [`## @section ${this.unique()}`])
    if (style === 6) this.free(parent, pad, [`# ===== ${this.unique()} =====`])
    if (style === 7 && index > 0)
      this.free(parent, pad, [`# Switched off for ${this.unique()}.`, `# ${this.unique()}: ""`])
  }

  private params(settings: Setting[], pad: string, path: string[]) {
    for (const each of settings.filter(({ param }) => !param)) {
      each.param = `Describes ${this.unique()}`
      this.lines.push(`${pad}## @param ${[...path, each.name].join('.')} ${each.param}`)
    }
  }

  private names(): Setting[] {
    const length = 1 + this.pick(4)
    return Array.from({ length }, () => ({ name: `key${this.count++}`, value: null, above: [], below: [], free: [] }))
  }
}

export const chartChoices = fc.array(fc.noBias(fc.nat(839)), { minLength: 300, maxLength: 300 })
