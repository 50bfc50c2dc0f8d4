type Labels = Record<string, string>

const KEY = String.raw`[A-Za-z0-9][\w./-]*`
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${KEY})$`)
const EQUALITY = new RegExp(String.raw`^(${KEY})\s*(!=|==?)\s*([\w.-]*)$`)
const MEMBERSHIP = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\(([\w.,\s-]*)\)$`)

/** Nothing where the selector is malformed, or compares numbers. */
export function parseSelector(selector: string): ((labels: Labels) => boolean) | undefined {
  const terms = selector.trim() === '' ? [] : selector.split(/,(?![^(]*\))/).map((term) => parseTerm(term.trim()))
  return terms.includes(undefined) ? undefined : (labels) => terms.every((term) => term?.(labels))
}

function parseTerm(term: string): ((labels: Labels) => boolean) | undefined {
  const [, negation, label] = PRESENCE.exec(term) ?? []
  if (label !== undefined) return (labels) => Object.hasOwn(labels, label) !== Boolean(negation)
  const [, key, operator, listed = ''] = EQUALITY.exec(term) ?? MEMBERSHIP.exec(term) ?? []
  if (key === undefined) return undefined
  const values: unknown[] = listed.split(',').map((value) => value.trim())
  return (labels) => values.includes(labels[key]) !== (operator === '!=' || operator === 'notin')
}
