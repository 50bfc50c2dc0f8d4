import type { Logger } from '../errors-and-logs/logger.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { addFile, deleteFile, renameFile } from '../values/file-operations.js'
import { fill } from '../values/layout.js'
import { expand, find, teamsOf } from '../values/match.js'
import { move } from '../values/move.js'
import { formatPath, isPath, type Path, type Pattern, startsWith } from '../values/path.js'
import type { Repo } from '../values/repo.js'
import { isFilled, same, type Value } from '../yaml/value.js'
import { compilePipeline, isPipeline } from './pipeline.js'

export type Edit = (repo: Repo, logger: Logger) => void

function perTeam(files: string[], edit: (repo: Repo, ...files: string[]) => void): Edit {
  return (repo) => {
    if (!files.some((file) => file.includes('{team}'))) edit(repo, ...files)
    else for (const team of teamsOf(repo)) edit(repo, ...files.map((file) => fill(file, { team })))
  }
}

export const renaming = (from: string, to: string): Edit => perTeam([from, to], renameFile)
export const fileAddition = (file: string): Edit => perTeam([file], addFile)
export const fileDeletion = (file: string): Edit => perTeam([file], deleteFile)

/** The scalar that stands where the path needs a map or a list. */
function scalarAbove(repo: Repo, path: Path): Path | undefined {
  return path.map((_, depth) => path.slice(0, depth)).find((parent) => repo.shape(parent) === 'scalar')
}

/** Names the path only: either value may be a secret. */
function warnOfLoss(repo: Repo, logger: Logger, path: Path, value: Value | undefined): void {
  const old = repo.get(path)
  const isLost = old !== undefined && old !== null && !same(old, value) && (typeof old !== 'object' || isFilled(old))
  const lost = isLost ? path : scalarAbove(repo, path)
  if (lost) logger.warn(`${formatPath(lost)} had another value, which is overwritten.`)
}

export function addition(pattern: Pattern, value: Value): Edit {
  return (repo, logger) => {
    for (const { path } of expand(repo, pattern)) {
      warnOfLoss(repo, logger, path, value)
      repo.set(path, value)
    }
  }
}

export function defaultValue(pattern: Pattern, value: Value): Edit {
  return (repo, logger) => {
    for (const { path } of expand(repo, pattern)) {
      const obstacle = scalarAbove(repo, path)
      if (obstacle) logger.warn(`${formatPath(path)} gets no default, because ${formatPath(obstacle)} is not a map.`)
      else if (repo.shape(path) === undefined) repo.set(path, value)
    }
  }
}

export function relocation(from: Pattern, to: Pattern): Edit {
  return (repo, logger) => {
    // Last first, so that taking an item out does not shift those still to come.
    for (const source of expand(repo, from).toReversed()) {
      for (const { path: target } of expand(repo, to, source)) {
        if (repo.shape(source.path) === undefined) moveWord(repo, source.path, target)
        else {
          if (!startsWith(target, source.path)) warnOfLoss(repo, logger, target, repo.get(source.path))
          move(repo, source.path, target)
        }
      }
    }
  }
}

/** `P.word`, where P is a list that holds the string `word`, moves that item into the list at `to`. */
function moveWord(repo: Repo, from: Path, to: Path): void {
  const [listPath, word] = [from.slice(0, -1), from.at(-1)]
  if (repo.shape(listPath) !== 'list' || typeof word !== 'string' || same([...listPath], [...to])) return
  const indexes = repo.keys(listPath).filter((index) => repo.get([...listPath, index]) === word)
  if (indexes.length === 0) return
  const target = repo.get(to) ?? []
  if (!Array.isArray(target))
    throw new Refusal(`${formatPath(to)} is not a list, so "${word}" cannot join it. Make it a list.`, 'cannot-edit')
  const moved = target.includes(word) ? undefined : indexes.pop()
  if (moved !== undefined) move(repo, [...listPath, moved], [...to, target.length])
  for (const index of indexes.toReversed()) repo.delete([...listPath, index])
}

export function mutation(pattern: Pattern, value: Value): Edit {
  const pipeline = isPipeline(value) ? compilePipeline(value) : undefined
  return (repo) => {
    for (const { path } of expand(repo, pattern)) {
      const previous = repo.get(path)
      // A pipeline has nothing to work on where there is no value.
      if (pipeline && (previous === undefined || previous === null)) continue
      if (previous === undefined && (isPath(pattern) || scalarAbove(repo, path))) continue
      try {
        repo.set(path, pipeline ? pipeline(previous ?? null) : value)
      } catch (error) {
        throw pipeline && error instanceof Refusal ? new Refusal(`${formatPath(path)}: ${error.message}`, error) : error
      }
    }
  }
}

export function deletion(pattern: Pattern): Edit {
  return (repo) => {
    for (const { path } of find(repo, pattern).toReversed()) repo.delete(path)
  }
}
