import type { ErrorObject } from 'ajv'
import minBy from 'lodash/minBy.js'

/** The errors of each form that a `oneOf` or an `anyOf` allows, for the value at which it failed. */
export type FormsOf = (error: ErrorObject) => ErrorObject[][]

const MAX_FORMS_NAMED = 3

/**
 * ajv lists why each form of a `oneOf` fails. This keeps the errors of the form that the value is plainly meant to
 * have. `counts` tells which errors matter at all.
 */
export function withoutNoise(
  errors: ErrorObject[],
  formsOf: FormsOf,
  counts: (error: ErrorObject) => boolean,
): ErrorObject[] {
  const rest = [...errors]
  const kept: ErrorObject[][] = []
  for (let error = rest.pop(); error; error = rest.pop()) {
    if (error.keyword !== 'oneOf' && error.keyword !== 'anyOf') {
      // "if" only repeats that the errors before it are there.
      if (error.keyword !== 'if' && counts(error)) kept.push([error])
      continue
    }
    const forms = formsOf(error)
    const theirs = new Set(forms.flat().map(identity))
    while (rest.slice(-1).some((last) => theirs.has(identity(last)))) rest.pop()
    if (error.params.passingSchemas) {
      kept.push([{ ...error, message: 'has more than one of the forms that the schema allows' }])
    } else {
      kept.push(
        closestForm(
          error,
          forms.map((form) => withoutNoise(form, formsOf, counts)),
        ),
      )
    }
  }
  return kept.reverse().flat()
}

function closestForm(error: ErrorObject, forms: ErrorObject[][]): ErrorObject[] {
  if (forms.some((form) => form.length === 0)) return []
  const depthOf = ({ instancePath }: ErrorObject): number =>
    instancePath.slice(error.instancePath.length).split('/').length - 1
  // A form is further off if it fails on a key such as `type: s3`, then the higher up it fails, then the more often.
  const distance = (form: ErrorObject[]): number =>
    (form.some((each) => ['const', 'enum'].includes(each.keyword) && depthOf(each) <= 1) ? 1e6 : 0) -
    1e3 * Math.min(...form.map(depthOf)) +
    form.length
  const least = distance(minBy(forms, distance) ?? [])
  const [closest, ...tied] = forms.filter((form) => distance(form) === least)
  if (closest && tied.length === 0) return closest
  const reasons = [
    ...new Set([closest ?? [], ...tied].flatMap((form) => form.slice(0, 1)).map((first) => reason(first, error))),
  ]
  const hint = reasons.length > 0 && reasons.length <= MAX_FORMS_NAMED ? `: ${reasons.join(', or ')}` : ''
  return [{ ...error, message: `has none of the forms that the schema allows${hint}` }]
}

function reason(error: ErrorObject, parent: ErrorObject): string {
  return `${error.instancePath.slice(parent.instancePath.length + 1) || 'it'} ${ruleOf(error)}`
}

/** Names the rule, never the value. */
export function ruleOf({ message = 'is invalid', params }: ErrorObject): string {
  const extra: unknown = params.additionalProperty
  const allowed: unknown = 'allowedValue' in params ? [params.allowedValue] : params.allowedValues
  if (Array.isArray(allowed)) return `must be ${allowed.map((value) => JSON.stringify(value)).join(' or ')}`
  return typeof extra === 'string' ? `${message} ("${extra}")` : message
}

function identity({ instancePath, keyword, params }: ErrorObject): string {
  return JSON.stringify([instancePath, keyword, params])
}
