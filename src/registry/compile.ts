import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { Refusal } from '../errors-and-logs/refusal.js'
import { didYouMean } from '../errors-and-logs/wording.js'
import { repoPath } from '../values/file-path.js'
import { EVERY_ITEM, EVERY_TEAM, parsePattern, type Path, type Pattern } from '../values/path.js'
import { readYaml } from '../yaml/read.js'
import { childOf, isMap, type Value } from '../yaml/value.js'
import * as operations from './operations.js'
import type { Fault, Registry, VersionRecord } from './registry.js'
import { changeSchema } from './schema.js'

export interface Operation {
  /** Its place in the registry's document. */
  at: Path
  /** The values that it needs to find in order to do anything. */
  needs?: Pattern
  edit: operations.Edit
}

/** A version, ready to apply. */
export interface Change {
  version: number
  /** The operations before and after the custom functions. */
  before: Operation[]
  functions: string[]
  after: Operation[]
}

type Compiled = Omit<Operation, 'at'>
type Compiler = (subject: string, argument: Value, registry: Registry) => Compiled

const BEFORE_FUNCTIONS: Record<string, Compiler> = {
  renamings: (from, to) => ({ edit: operations.renaming(repoPath(from), repoPath(to as string)) }),
  fileAdditions: (file) => ({ edit: operations.fileAddition(repoPath(file)) }),
  additions: (path, value) => ({ edit: operations.addition(parsePattern(path), value) }),
  defaults: (path, value) => ({ edit: operations.defaultValue(parsePattern(path), value) }),
  bulkAdditions: (path, file, registry) => ({
    edit: operations.addition(parsePattern(path), readBulk(registry, file as string)),
  }),
  relocations: (from, to) => compileRelocation(parsePattern(from), parsePattern(to as string)),
  mutations: (path, value) => ({ needs: parsePattern(path), edit: operations.mutation(parsePattern(path), value) }),
}

const AFTER_FUNCTIONS: Record<string, Compiler> = {
  deletions: (path) => ({ needs: parsePattern(path), edit: operations.deletion(parsePattern(path)) }),
  fileDeletions: (file) => ({ edit: operations.fileDeletion(repoPath(file)) }),
}

/** Compiles the versions, and gathers every fault in them. */
export function compile(
  registry: Registry,
  records: VersionRecord[],
  knownFunctions: string[],
): { changes: Change[]; faults: Fault[] } {
  const faults: Fault[] = []
  const changes = records.map((record): Change => {
    const { version, index, fields } = record
    const subject = `version ${version}`
    const shapeFaults = registry.faultsAgainst(changeSchema, fields, ['changes', index], subject)
    faults.push(...shapeFaults)

    const compileAll = (compilers: Record<string, Compiler>): Operation[] =>
      Object.entries(compilers).flatMap(([key, compiler]) =>
        itemsOf(record, key).flatMap(({ at, name, argument }) => {
          try {
            return [{ at, ...compiler(name, argument, registry) }]
          } catch (error) {
            if (error instanceof Refusal) faults.push(registry.fault(at, `${subject}: ${error.message}`))
            else if (shapeFaults.length === 0) throw error
            return []
          }
        }),
      )
    const before = compileAll(BEFORE_FUNCTIONS)
    for (const { at, name } of itemsOf(record, 'customFunctions')) {
      if (knownFunctions.includes(name)) continue
      const fix = didYouMean(name, knownFunctions) || ' Export it from the module that --functions names.'
      faults.push(registry.fault(at, `${subject}: unknown function "${name}".${fix}`))
    }
    return { version, before, functions: functionsOf(record), after: compileAll(AFTER_FUNCTIONS) }
  })
  return { changes, faults }
}

/** Where the versions do not count up by one from `from`. */
export function gapsIn(registry: Registry, records: VersionRecord[], from: number): Fault[] {
  return records.flatMap(({ version, index }, position) => {
    const previous = records[position - 1]?.version ?? from
    const message = `version ${version} follows ${previous}. Versions must be consecutive: expected ${previous + 1}.`
    return version === previous + 1 ? [] : [registry.fault(['changes', index, 'version'], message)]
  })
}

export function functionsOf(record: VersionRecord): string[] {
  return itemsOf(record, 'customFunctions').map(({ name }) => name)
}

export function bulkFilesOf(record: VersionRecord): string[] {
  return itemsOf(record, 'bulkAdditions')
    .map(({ argument }) => argument)
    .filter((file) => typeof file === 'string')
}

/** The items under a key, as far as they are well formed. */
function itemsOf({ index, fields }: VersionRecord, key: string): { at: Path; name: string; argument: Value }[] {
  const items = childOf(fields, key)
  return (Array.isArray(items) ? items : []).flatMap((item, position) => {
    const pairs = isMap(item) ? Object.entries(item) : typeof item === 'string' ? [[item, null] as const] : []
    return pairs.map(([name, argument]) => ({ at: ['changes', index, key, position], name, argument }))
  })
}

function compileRelocation(from: Pattern, to: Pattern): Compiled {
  const wildcards = (pattern: Pattern): string =>
    [pattern.includes(EVERY_TEAM), pattern.filter((step) => step === EVERY_ITEM).length].join()
  if (wildcards(from) !== wildcards(to)) {
    throw new Refusal(
      'both paths of a relocation need the same {team} and [], or values would overwrite each other.',
      'bad-registry',
    )
  }
  return { needs: from, edit: operations.relocation(from, to) }
}

/** The file is beside the registry or, as in apl-core, relative to the working folder. */
function readBulk(registry: Registry, file: string): Value {
  const beside = resolve(registry.folder, file)
  return readYaml(existsSync(beside) || !existsSync(file) ? beside : file)
}
