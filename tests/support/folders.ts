import { afterAll } from '@jest/globals'
import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { globSync } from 'tinyglobby'

const made: string[] = []
afterAll(() => made.forEach((folder) => rmSync(folder, { recursive: true, force: true })))

export type Files = Record<string, string | Buffer>

/** A temporary folder that holds these files. */
export function folderWith(files: Files = {}): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'test-')))
  made.push(folder)
  writeFiles(folder, files)
  return folder
}

export function writeFiles(folder: string, files: Files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), content)
  }
}

export function fileWith(content: string | Buffer | object, name = 'file.yaml'): string {
  const isRaw = typeof content === 'string' || Buffer.isBuffer(content)
  return join(folderWith({ [name]: isRaw ? content : JSON.stringify(content) }), name)
}

export function filesIn(folder: string): Record<string, string> {
  const paths = globSync('**', { cwd: folder, dot: true, ignore: ['.git/**'] }).sort()
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(folder, path), 'utf8')]))
}

export function changedFiles(before: Record<string, string>, after: Record<string, string>): string[] {
  return Object.keys({ ...before, ...after })
    .filter((path) => before[path] !== after[path])
    .sort()
}

export const VERSIONS = 'env/settings/versions.yaml'

export const versionFile = (version: number | string) => ({
  [VERSIONS]: `kind: AplVersion\nmetadata:\n  name: versions\nspec:\n  specVersion: ${version}\n`,
})

/** A file of a values repo, given the lines of its spec. */
export function valuesFile(name: string, spec: string, kind = 'AplApp'): string {
  return `kind: ${kind}\nmetadata:\n  name: ${name}\nspec:\n${spec.replace(/^(?=.)/gm, '  ')}\n`
}

export function exampleRepo(): string {
  const folder = folderWith()
  cpSync('examples/values-at-68', folder, { recursive: true })
  return folder
}
