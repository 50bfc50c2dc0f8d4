import { Refusal } from '../errors-and-logs/refusal.js'
import { didYouMean } from '../errors-and-logs/wording.js'
import type { Value } from '../yaml/value.js'

interface PipelineFunction {
  /** Absent where it takes any number. */
  arity?: number
  apply(...args: Value[]): Value
}

function onText(arity: number, apply: (...args: string[]) => Value): PipelineFunction {
  return {
    arity,
    apply(...args) {
      if (args.every((arg) => typeof arg === 'string')) return apply(...args)
      throw new Refusal(
        'the pipeline needs text, and the value is not text. Correct the value, or pipe it through toString.',
        'bad-registry',
      )
    },
  }
}

// As in Helm's templates, a piped value is the last argument.
const FUNCTIONS = new Map<string, PipelineFunction>([
  ['list', { apply: (...items) => items }],
  ['title', onText(1, (text) => text.replace(/(?<![\p{L}\p{N}_])\p{Ll}/gu, (letter) => letter.toUpperCase()))],
  ['upper', onText(1, (text) => text.toUpperCase())],
  ['lower', onText(1, (text) => text.toLowerCase())],
  ['trim', onText(1, (text) => text.trim())],
  ['trimPrefix', onText(2, (prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text))],
  [
    'trimSuffix',
    onText(2, (suffix, text) => (text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text)),
  ],
  ['replace', onText(3, (old, replacement, text) => text.split(old).join(replacement))],
  [
    'toString',
    {
      arity: 1,
      apply(value) {
        if (typeof value !== 'object') return String(value)
        throw new Refusal('toString needs a scalar. Correct the value.', 'bad-registry')
      },
    },
  ],
])

const TOKEN = /\s*(\||"(?:[^"\\]|\\["\\nt])*"|[^\s|"]+)/gy

export function isPipeline(value: Value): value is string {
  return typeof value === 'string' && /\.prev\b/.test(value)
}

/** Compiles the part of Go's template pipelines that a registry may use. */
export function compilePipeline(source: string): (previous: Value) => Value {
  const refuse = (fault: string): Refusal =>
    new Refusal(
      `"${source}" is not a supported pipeline: ${fault} It may use .prev, "text", | and ${[...FUNCTIONS.keys()].join(', ')}.`,
      'bad-registry',
    )
  const body = source
    .trim()
    .replace(/^\{\{(.*)\}\}$/s, '$1')
    .trim()
  const tokens = [...body.matchAll(TOKEN)]
  if (tokens.map(([token]) => token).join('') !== body) throw refuse('a quote is not closed.')

  const commands: string[][] = [[]]
  for (const [, token = ''] of tokens) {
    if (token === '|') commands.push([])
    else commands.at(-1)?.push(token)
  }
  const stages = commands.map(([name = '', ...words], index) => {
    if (index === 0 && name === '.prev' && words.length === 0) return (previous: Value) => previous
    const known = FUNCTIONS.get(name)
    if (!known) throw refuse(`unknown function "${name}".${didYouMean(name, [...FUNCTIONS.keys()])}`)
    const stray = words.find((word) => word !== '.prev' && !word.startsWith('"'))
    if (stray !== undefined) throw refuse(`"${stray}" is not an argument.`)
    if (known.arity !== undefined && known.arity !== words.length + Math.sign(index)) {
      throw refuse(`${name} takes ${known.arity} argument(s).`)
    }
    return (previous: Value, piped: Value) =>
      known.apply(
        ...words.map((word) => (word === '.prev' ? previous : (JSON.parse(word) as string))),
        ...(index > 0 ? [piped] : []),
      )
  })
  return (previous) => stages.reduce<Value>((piped, stage) => stage(previous, piped), null)
}
