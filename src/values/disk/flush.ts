import { existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, unlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import pMap from 'p-map'
import { syncPath, writeDurably } from './durable.js'
import type { JournalEntry } from './journal.js'

const OPEN_FILES = 64

/** Writes every new content into the state folder. A full disk shows here, before the repo is touched. */
export async function stage(stateFolder: string, entries: JournalEntry[]): Promise<void> {
  const failures: unknown[] = []
  const write = async (entry: JournalEntry, index: number): Promise<void> => {
    if (entry.after === null || failures.length > 0) return
    // Collected rather than thrown, so that no write is still under way when the caller cleans up.
    await writeDurably(stagedPath(stateFolder, index), Buffer.from(entry.after, 'base64'), entry).catch(
      (error: unknown) => failures.push(error),
    )
  }
  await pMap(entries, write, { concurrency: OPEN_FILES })
  if (failures.length > 0) throw failures[0]
}

/** Deletes first, since a new file may need the place of an old one. Then moves the staged files in, in order. */
export async function install(root: string, stateFolder: string, entries: JournalEntry[]): Promise<void> {
  const folders = new Set<string>()
  for (const { path, after } of entries) {
    if (after !== null) continue
    unlinkSync(join(root, path))
    let folder = dirname(join(root, path))
    for (; folder !== root && readdirSync(folder).length === 0; folder = dirname(folder)) rmdirSync(folder)
    folders.add(folder)
  }
  for (const [index, { path, before, after }] of entries.entries()) {
    if (after === null) continue
    const target = join(root, path)
    const created = before === null ? mkdirSync(dirname(target), { recursive: true }) : undefined
    if (created !== undefined) folders.add(dirname(created))
    renameSync(stagedPath(stateFolder, index), target)
    folders.add(dirname(target))
  }
  await pMap([...folders].filter(existsSync), syncPath, { concurrency: OPEN_FILES })
}

export function discardStaged(stateFolder: string): void {
  for (const name of readdirSync(stateFolder)) {
    if (/\.(staged|draft)$/.test(name)) rmSync(join(stateFolder, name))
  }
}

function stagedPath(stateFolder: string, index: number): string {
  return join(stateFolder, `${index}.staged`)
}
