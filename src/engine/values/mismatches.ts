import { ApiError } from '../../cluster/api-error.js'
import type { ClusterReader } from '../../cluster/types.js'
import { silentLogger } from '../../errors-and-logs/logger.js'
import { Documents } from '../../values/documents/documents.js'
import type { Layout } from '../../values/layout.js'
import { formatPath, type Path, toPath } from '../../values/path.js'
import { Repo } from '../../values/repo.js'
import type { Store } from '../../values/store.js'
import { same, type Value } from '../../yaml/value.js'
import type { DiscoveryContext, DiscoveryFunction } from '../functions.js'
import { viewOfDocument } from './each-document.js'
import { type Files, filesOf } from './files-view.js'
import { type Values, type ValuesPath, viewOf } from './values-view.js'

export interface Mismatches {
  /** Paths and files that the function would change. */
  missing: string[]
  /** Paths that it leaves alone only because they have a value, and that value is not what it finds. */
  contradicting: string[]
}

interface Trial {
  read: Map<string, Path>
  written: Map<string, Path>
  changedFiles: Set<string>
  values: Values
}

export async function findMismatches(
  discovery: DiscoveryFunction,
  store: Store,
  layout: Layout,
  cluster: ClusterReader,
): Promise<Mismatches> {
  if (!layout.documents) return mismatchesIn(() => new Repo(store, layout), discovery, { cluster })
  const all: Mismatches = { missing: [], contradicting: [] }
  for (const document of new Documents(new Repo(store, layout), silentLogger).select()) {
    const found = await mismatchesIn(() => document.copy(), discovery, { cluster, document: document.name })
    for (const kind of ['missing', 'contradicting'] as const)
      all[kind].push(...found[kind].map((path) => document.about(path)))
  }
  return all
}

/**
 * Runs a discovery function again on copies of the values. Such a function usually sets a path only where it has no
 * value, so what it makes of this cluster shows only when the values that it looks at are hidden from it.
 */
async function mismatchesIn(
  copyOfValues: () => Repo,
  discovery: DiscoveryFunction,
  context: Pick<DiscoveryContext, 'cluster' | 'document'>,
): Promise<Mismatches> {
  const stored = viewOf(copyOfValues())
  const differs = ({ values }: Trial, path: Path): boolean => !same(values.get(path), stored.get(path))
  const tryWithout = async (hidden: Path[]): Promise<Trial> => {
    const repo = copyOfValues()
    const trial: Trial = { read: new Map(), written: new Map(), changedFiles: new Set(), values: viewOfDocument(repo) }
    for (const path of hidden) trial.values.delete(path)
    try {
      await discovery.run({
        values: watched(trial),
        files: watchedFiles(filesOf(repo), trial),
        ...context,
        logger: silentLogger,
      })
    } catch (error) {
      // It may need a value that is hidden. What it had set by then still counts.
      if (hidden.length === 0 || error instanceof ApiError) throw error
    }
    return trial
  }

  const plain = await tryWithout([])
  const missing = [...plain.written].filter(([, path]) => differs(plain, path)).map(([name]) => name)
  const given = [...plain.read]
    .filter(([name, path]) => !plain.written.has(name) && isScalar(stored.get(path)) && isKey(path))
    .map(([, path]) => path)
  const blind = given.length > 0 ? await tryWithout(given) : plain
  const suspects = given.filter((path) => blind.written.has(formatPath(path)) && differs(blind, path))
  // What it sets may hang on another value that was hidden, so only the suspects are hidden now.
  const fair = suspects.length > 0 ? await tryWithout(suspects) : plain
  return {
    missing: [...missing, ...plain.changedFiles],
    contradicting: suspects.filter((path) => differs(fair, path)).map(formatPath),
  }
}

function isScalar(value: Value | undefined): boolean {
  return value !== undefined && typeof value !== 'object'
}

/** Taking out an item of a list, or its name, would change what the other paths mean. */
function isKey(path: Path): boolean {
  return typeof path.at(-1) === 'string' && !(path.at(-1) === 'name' && typeof path.at(-2) === 'number')
}

function watched({ values, read, written }: Trial): Values {
  const noted = (paths: Map<string, Path>, path: ValuesPath): ValuesPath => {
    paths.set(formatPath(toPath(path)), toPath(path))
    return path
  }
  return {
    ...values,
    get: (path) => values.get(noted(read, path)),
    has: (path) => values.has(noted(read, path)),
    set: (path, ...rest) => values.set(noted(written, path), ...rest),
    delete: (path) => values.delete(noted(written, path)),
    move: (from, to, ...rest) => values.move(noted(written, from), noted(written, to), ...rest),
  }
}

function watchedFiles(files: Files, { changedFiles }: Trial): Files {
  return {
    ...files,
    write(path, text) {
      if (files.read(path) !== text) changedFiles.add(path)
      files.write(path, text)
    },
    remove(path) {
      if (files.read(path) !== undefined) changedFiles.add(path)
      files.remove(path)
    },
  }
}
