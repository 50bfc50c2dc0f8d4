// Regenerates the JSON Schema that editors use. A test fails where it is out of date.
import { writeFileSync } from 'node:fs'
import { registryJsonSchema } from '../src/registry/schema.js'

writeFileSync('values-changes.schema.json', `${JSON.stringify(registryJsonSchema(), null, 2)}\n`)
