import { Refusal } from '../errors-and-logs/refusal.js'
import { commentSpans, type Span } from '../yaml/comments.js'
import { lineEnd } from '../yaml/lines.js'
import { decode, normalize, parseYaml } from '../yaml/read.js'
import { type Node, parseSyntax } from '../yaml/syntax.js'
import { childOf, entriesOf, isCollection, type Value } from '../yaml/value.js'
import { isCompanion } from './file-path.js'
import { isSecretSlot, type KnownSecrets, looksSecret, MASK } from './secrets.js'

const SECRET_IN_COMMENT = /(password|passwd|token|key|secret)\w*["']?\s*[:=]/i
const ENVELOPE = ['kind', 'metadata', 'name']

/** A YAML file that can be shown with its secrets masked, line for line. */
export class MaskableText {
  private readonly body: string
  private readonly root: Node | undefined
  private readonly isCompanion: boolean

  private constructor(
    path: string,
    readonly text: string,
    isSecret: boolean,
  ) {
    this.body = normalize(text)
    this.root = parseSyntax(this.body, path)
    this.isCompanion = isSecret || isCompanion(path)
  }

  /** Nothing where secrets cannot be told from the rest, and so no content may be shown. */
  static of(path: string, bytes: Buffer, isSecret = false): MaskableText | undefined {
    try {
      const text = decode(bytes, path)
      const value = parseYaml(text, path)
      const isStructured = isCollection(value) || value === null
      const hasLines = text.includes('\n') || !text.includes('\r')
      return text === '' || (/\.(ya?ml|json)(\.dec)?$/.test(path) && isStructured && hasLines)
        ? new MaskableText(path, text, isSecret)
        : undefined
    } catch (error) {
      if (error instanceof Refusal) return undefined
      throw error
    }
  }

  /** By value, which finds a secret that stands under an anchor, or that the run moves to a harmless key. */
  reportSecrets(secrets: KnownSecrets): void {
    const visit = (value: Value, depth: number): void => {
      for (const [key, child] of isCollection(value) ? entriesOf(value) : []) {
        if (this.hides(value, key, depth)) secrets.add(child)
        else visit(child, depth + 1)
      }
    }
    if (this.root) visit(this.root.value, 0)
  }

  lines(secrets: KnownSecrets): string[] {
    const { body, root } = this
    const spans: Span[] = []
    const visit = (node: Node, depth: number, isHidden: boolean): void => {
      if (node.type === 'scalar' && (isHidden || looksSecret(node.value) || secrets.foundIn(node.value))) {
        spans.push({ start: node.block ? lineEnd(body, node.contentStart) : node.contentStart, end: node.end })
      }
      for (const { key, node: child } of node.entries) {
        const isSwitch = typeof child.value === 'boolean' && !this.isCompanion
        visit(child, depth + 1, isHidden || (!isSwitch && this.hides(node.value, key, depth)))
      }
    }
    if (root) visit(root, 0, false)
    const comments = root
      ? commentSpans(root, 0, body.length)
      : [...body.matchAll(/#.*/g)].map(({ index, 0: { length } }) => ({ start: index, end: index + length }))
    for (const { start, end } of comments) {
      const comment = body.slice(start, end)
      if (this.isCompanion || SECRET_IN_COMMENT.test(comment) || looksSecret(comment) || secrets.foundIn(comment)) {
        spans.push({ start: start + 1, end })
      }
    }

    let shown = this.text.startsWith('\ufeff') ? '\ufeff' : ''
    let position = 0
    for (const { start, end } of spans.sort((left, right) => left.start - right.start)) {
      shown += body.slice(position, start) + body.slice(start, end).replace(/\S[^\r\n]*/g, MASK)
      position = end
    }
    shown += body.slice(position)
    return (this.text.endsWith('\n') ? shown : shown.replace(/\r?\n$/, '')).split('\n')
  }

  private hides(parent: Value, key: string | number, depth: number): boolean {
    if (depth > 0) return isSecretSlot(parent, key)
    const isEnvelope = ENVELOPE.includes(String(key)) && childOf(parent, 'spec') !== undefined
    return this.isCompanion ? !isEnvelope : childOf(parent, 'kind') === 'Secret' || isSecretSlot(parent, key)
  }
}
