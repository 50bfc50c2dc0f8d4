import type { AnySchemaObject, ErrorObject } from 'ajv'
import { messageOf, Refusal } from '../errors-and-logs/refusal.js'
import { readYaml } from '../yaml/read.js'
import { entriesOf, isCollection, isMap, setChild, type Value } from '../yaml/value.js'

const MAX_FAULTS_SHOWN = 10

/** Reads a JSON Schema, and returns a function that refuses values which do not meet it. */
export async function loadSchema(file: string): Promise<(values: Value) => void> {
  const schema = withoutBigInts(readYaml(file))
  if (!isMap(schema)) throw new Refusal(`${file} is not a JSON Schema. It must be a map.`, 'schema')
  const { $schema: draft, ...rules } = schema
  const Validator =
    typeof draft === 'string' && draft.includes('2020-12')
      ? (await import('ajv/dist/2020.js')).Ajv2020
      : (await import('ajv/dist/2019.js')).Ajv2019
  const ajv = new Validator({
    allErrors: true,
    strict: false,
    validateFormats: false,
    ownProperties: true,
    logger: false,
  })
  try {
    const validate = ajv.compile(rules as AnySchemaObject)
    return (values) => {
      if (validate(withoutBigInts(values))) return
      const faults = [...new Set(validate.errors?.map(describe))]
      const more = faults.length > MAX_FAULTS_SHOWN ? [`  and ${faults.length - MAX_FAULTS_SHOWN} more`] : []
      const heading = `The migrated values do not meet ${file}, so nothing was written. Correct the values or the schema:`
      throw new Refusal([heading, ...faults.slice(0, MAX_FAULTS_SHOWN), ...more].join('\n'), 'schema')
    }
  } catch (error) {
    throw new Refusal(`${file} is not a usable JSON Schema: ${messageOf(error)}`, 'schema')
  }
}

/** Names the place and the rule, never the value. */
function describe({ instancePath, message, params }: ErrorObject): string {
  const extra: unknown = params.additionalProperty
  return `  ${instancePath || '/'} ${message ?? 'is invalid'}${typeof extra === 'string' ? ` ("${extra}")` : ''}`
}

function withoutBigInts(value: Value): Value {
  if (!isCollection(value)) return typeof value === 'bigint' ? Number(value) : value
  const result = Array.isArray(value) ? [] : {}
  for (const [key, child] of entriesOf(value)) setChild(result, key, withoutBigInts(child))
  return result
}
