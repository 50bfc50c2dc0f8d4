import { createHash } from 'node:crypto'
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import * as z from 'zod/mini'
import { Refusal } from '../../errors-and-logs/refusal.js'
import { syncPath, writeDurably } from './durable.js'

const JOURNAL = 'journal.json'

const journalSchema = z.object({
  formatVersion: z.literal(1),
  files: z.array(
    z.object({
      path: z.string(),
      /** The SHA-256 of the content that the run started from, or null for a new file. */
      before: z.nullable(z.string()),
      /** The new content in base64, or null to delete the file. */
      after: z.nullable(z.string()),
      mode: z.optional(z.number()),
      owner: z.optional(z.tuple([z.number(), z.number()])),
    }),
  ),
})

export type JournalEntry = z.infer<typeof journalSchema>['files'][number]

export function digest(bytes: Buffer | undefined): string | null {
  return bytes ? createHash('sha256').update(bytes).digest('hex') : null
}

export function hasJournal(folder: string): boolean {
  return existsSync(join(folder, JOURNAL))
}

/** The point of no return: once this file exists, its changes will be made, by this run or the next. */
export async function writeJournal(folder: string, files: JournalEntry[]): Promise<void> {
  const draft = join(folder, 'journal.draft')
  await writeDurably(draft, Buffer.from(JSON.stringify({ formatVersion: 1, files })), { mode: 0o600 })
  renameSync(draft, join(folder, JOURNAL))
  await syncPath(folder)
}

export function readJournal(folder: string): JournalEntry[] {
  const path = join(folder, JOURNAL)
  const text = readFileSync(path, 'utf8')
  try {
    return journalSchema.parse(JSON.parse(text)).files
  } catch {
    throw new Refusal(
      `${path} is damaged, or from a newer specshift. Finish with that release, or restore the repo from git and delete ${folder}.`,
      'cannot-write',
    )
  }
}

export function removeJournal(folder: string): void {
  rmSync(join(folder, JOURNAL))
}
