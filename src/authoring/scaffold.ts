import camelCase from 'lodash/camelCase.js'
import kebabCase from 'lodash/kebabCase.js'
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { Script } from 'node:vm'
import { packageFile, REGISTRY_FILE } from '../runner/package-files.js'
import type { FileReport } from '../engine/report.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { functionsOf } from '../registry/compile.js'
import { Registry } from '../registry/registry.js'
import { YamlDocument } from '../yaml/document.js'
import { readText } from '../yaml/read.js'
import { functionsModuleBeside, isSpecshiftItself, stampsBeside } from './project.js'
import { type FunctionKind, functionText, testText } from './templates.js'

export interface ScaffoldReport {
  version: number
  name: string
  files: FileReport[]
  /** What to run next. */
  commands: string[]
}

/** Adds the next version to the registry, with a function, its test, and the stamps raised. */
export function scaffold(given: string, kind: FunctionKind, registryFile = REGISTRY_FILE): ScaffoldReport {
  const name = identifierFor(given)
  const registry = Registry.parse(registryFile, existsSync(registryFile) ? readText(registryFile) : builtInRegistry())
  if (registry.records.some((record) => functionsOf(record).includes(name))) {
    throw new Refusal(`${registryFile} already names "${name}". Choose another name.`, 'bad-option')
  }
  const version = registry.newest + 1
  const place = placeFor(registry, kebabCase(name))
  const taken = [place.function, place.test].find((file) => existsSync(file))
  if (taken !== undefined)
    throw new Refusal(`${taken} already exists. Choose another name, or move it away.`, 'bad-option')

  const changes = new YamlDocument(registryFile, registry.text)
  changes.set(['changes', registry.records.length], { value: { version, customFunctions: [name] } })
  const stamps = stampsBeside(registry)
  for (const { document, path } of stamps) document.set(path, { value: version })
  const index = existsSync(place.index) ? readText(place.index).replace(/(?<=[^\n])$/, '\n') : ''
  const template = { name, kind, from: place.from, registry: place.registry }

  // Every text is made before the first is written, and the registry goes last.
  const texts = new Map([
    [place.function, functionText(template)],
    [place.test, testText(template)],
    [place.index, `${index}export { ${name} } from './${basename(place.from.function)}'\n`],
    ...[...stamps.map(({ document }) => document), changes].map(
      (document) => [document.name, document.text()] as const,
    ),
  ])
  const files = [...texts].map(([path, text]): FileReport => {
    const change = existsSync(path) ? 'modified' : 'created'
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text)
    return { path, change }
  })
  return { version, name, files, commands: place.commands }
}

function identifierFor(given: string): string {
  const name = given.includes('-') ? camelCase(given) : given
  const refusal = new Refusal(
    `"${given}" cannot name a function. Use letters and digits, such as renameLogLevel.`,
    'bad-option',
  )
  // The generated files and the report have these names for their own.
  const isTaken = ['before', 'test', 'expect', 'report', 'values', 'objects', 'edits', 'await', 'index'].includes(name)
  if (!/^[a-z][a-z\d-]{0,99}$/i.test(given) || isTaken) throw refusal
  try {
    new Script(`'use strict'; let ${name}`)
  } catch {
    throw refusal
  }
  return name
}

/** A platform's registry goes on from ours, so that its repos can still cross our versions. */
function builtInRegistry(): string {
  return readText(packageFile(REGISTRY_FILE)).replace('$schema=./', '$schema=./node_modules/specshift/')
}

interface Place {
  function: string
  test: string
  index: string
  registry: string
  from: { api: string; testing: string; function: string }
  commands: string[]
}

function placeFor({ file, folder }: Registry, stem: string): Place {
  const registry = encodeURIComponent(basename(file)).replaceAll("'", '%27')
  if (isSpecshiftItself(folder)) {
    return {
      function: join(folder, `src/migrations/${stem}.ts`),
      test: join(folder, `tests/migrations/${stem}.test.ts`),
      index: join(folder, 'src/migrations/index.ts'),
      registry: `../../${registry}`,
      from: {
        api: '../engine/functions.js',
        testing: '../../src/testing/index.js',
        function: `../../src/migrations/${stem}.js`,
      },
      commands: [`npm test -- ${stem}`],
    }
  }
  const index = functionsModuleBeside(file)
  return {
    function: join(dirname(index), `${stem}.mjs`),
    test: join(dirname(index), `${stem}.test.mjs`),
    index,
    registry: `../${registry}`,
    from: { api: 'specshift', testing: 'specshift/testing', function: `./${stem}.mjs` },
    commands: [
      `NODE_OPTIONS=--experimental-vm-modules npx jest ${stem}`,
      `npx specshift migrate --changes ${shellWord(file)} --functions ${shellWord(index)} --env-dir YOUR_VALUES --dry-run`,
    ],
  }
}

function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`
}
