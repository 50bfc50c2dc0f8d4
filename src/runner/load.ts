import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { functionsAmong, type FunctionTable } from '../engine/functions.js'
import { codeOf, messageOf, Refusal } from '../errors-and-logs/refusal.js'
import * as builtIn from '../migrations/index.js'
import { Registry } from '../registry/registry.js'
import type { RegistryOptions } from './options.js'
import { packageFile, REGISTRY_FILE } from './package-files.js'

export function loadRegistry({ changes }: RegistryOptions): Registry {
  return Registry.read(changes ?? packageFile(REGISTRY_FILE))
}

export async function loadFunctions({ functions = {} }: RegistryOptions): Promise<FunctionTable> {
  const exported = typeof functions === 'string' ? await importModule(functions) : functions
  // A CommonJS module's exports, like a default export's members, arrive under "default".
  const nested = 'default' in exported && typeof exported.default === 'object' ? (exported.default ?? {}) : {}
  return new Map([builtIn, nested, exported].flatMap((module) => [...functionsAmong(module)]))
}

async function importModule(path: string): Promise<object> {
  if (!existsSync(path)) throw new Refusal(`${path} does not exist. Correct --functions.`, 'bad-function')
  try {
    return (await import(pathToFileURL(resolve(path)).href)) as object
  } catch (error) {
    const fix = codeOf(error) === 'ERR_UNKNOWN_FILE_EXTENSION' ? ' Compile it to JavaScript first.' : ''
    throw new Refusal(`Cannot load the functions in ${path}: ${messageOf(error)}.${fix}`, 'bad-function')
  }
}
