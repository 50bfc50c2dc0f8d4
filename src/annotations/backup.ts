import { randomBytes } from 'node:crypto'
import {
  closeSync,
  createReadStream,
  existsSync,
  fdatasync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { promisify } from 'node:util'
import type { ManagedFieldsEntry, ResourceType } from '../cluster/types.js'
import { messageOf, Refusal } from '../errors-and-logs/refusal.js'

const FORMAT_VERSION = 1

/** An object as it was before a sweep changed it. */
export interface BackupRecord extends ResourceType {
  namespace?: string | undefined
  name: string
  uid?: string | undefined
  /** Absent where only ownership changed. */
  annotation?: string | undefined
  managedFields?: ManagedFieldsEntry[] | undefined
  handedOverTo?: string | undefined
}

export interface Backup {
  /** Resolves once the record would survive a crash. */
  save(record: BackupRecord): Promise<void>
  /** The patch that a record was saved for has certainly changed nothing. */
  retract?(): void
}

/** One run's backup: a header line, then a line of JSON for each object. The file appears with its first record. */
export class FileBackup implements Backup {
  private path: string | undefined
  private descriptor: number | undefined
  private failure: Refusal | undefined
  private records = 0

  constructor(
    private readonly backupDir: string,
    private readonly clusterId: string,
  ) {}

  /** Nothing until it holds a record of a change. */
  get file(): string | undefined {
    return this.records > 0 ? this.path : undefined
  }

  async save(record: BackupRecord): Promise<void> {
    // A line after a torn one could not be read back.
    if (this.failure) throw this.failure
    try {
      const descriptor = this.descriptor ?? this.open()
      writeFileSync(descriptor, `${JSON.stringify(record)}\n`)
      this.records++
      await promisify(fdatasync)(descriptor)
    } catch (error) {
      throw (this.failure = new Refusal(
        `Left as it is, because its backup cannot be written to ${this.backupDir}: ${messageOf(error)}. Make room there, or pass another --backup-dir.`,
        'backup',
      ))
    }
  }

  retract(): void {
    this.records--
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor)
    this.descriptor = undefined
    if (this.path === undefined || this.records > 0) return
    // A backup of a run that changed nothing would pass for the latest one.
    rmSync(this.path, { force: true })
  }

  private open(): number {
    const folder = join(this.backupDir, this.clusterId)
    const createdAt = new Date().toISOString()
    const file = join(folder, `${createdAt.replaceAll(':', '-')}-${randomBytes(3).toString('hex')}.jsonl`)
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    this.descriptor = openSync(file, 'ax', 0o600)
    this.path = file
    writeFileSync(
      this.descriptor,
      `${JSON.stringify({ formatVersion: FORMAT_VERSION, cluster: this.clusterId, createdAt })}\n`,
    )
    const folderDescriptor = openSync(folder, 'r')
    fsyncSync(folderDescriptor)
    closeSync(folderDescriptor)
    return this.descriptor
  }
}

/** A cluster's backups, oldest first. */
export function backupsOf(backupDir: string, clusterIds: string[]): string[] {
  return clusterIds
    .map((id) => join(backupDir, id))
    .flatMap((folder) =>
      (existsSync(folder) ? readdirSync(folder) : []).map((name) => ({ name, path: join(folder, name) })),
    )
    .filter(({ name }) => name.endsWith('.jsonl'))
    .sort((left, right) => (left.name < right.name ? -1 : 1))
    .map(({ path }) => path)
}

/** The last record of each object. The file is read twice, so that it is checked whole before any of it is used. */
export async function* readBackup(file: string, clusterIds: string[]): AsyncGenerator<BackupRecord> {
  const lastLineOf = new Map<string, number>()
  const keyOf = ({ apiVersion, plural, namespace, name }: BackupRecord): string =>
    [apiVersion, plural, namespace, name].join()
  for await (const [line, record] of recordsIn(file, clusterIds)) lastLineOf.set(keyOf(record), line)
  for await (const [line, record] of recordsIn(file, clusterIds))
    if (lastLineOf.get(keyOf(record)) === line) yield record
}

async function* recordsIn(file: string, clusterIds: string[]): AsyncGenerator<[number, BackupRecord]> {
  let line = 0
  let tornLine: number | undefined
  for await (const text of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
    line++
    if (text.trim() === '') continue
    // Only the last line may be torn: its object was never patched.
    if (tornLine !== undefined)
      throw new Refusal(`${file}:${tornLine} is damaged. Remove that line to restore the rest.`, 'backup')
    const fields = parseLine(text.trim())
    if (line === 1) checkHeader(file, fields, clusterIds)
    else if (['apiVersion', 'kind', 'plural', 'name'].every((key) => typeof fields?.[key] === 'string'))
      yield [line, fields as unknown as BackupRecord]
    else tornLine = line
  }
  if (line === 0) checkHeader(file, undefined, clusterIds)
}

function checkHeader(file: string, header: Record<string, unknown> | undefined, clusterIds: string[]): void {
  if (header?.formatVersion !== FORMAT_VERSION)
    throw new Refusal(`${file} is not a backup, or is from a newer specshift. Name another, or upgrade.`, 'backup')
  if (!clusterIds.includes(String(header.cluster)))
    throw new Refusal(`${file} is a backup of another cluster. Check --context.`, 'backup')
}

function parseLine(text: string): Record<string, unknown> | undefined {
  try {
    return (JSON.parse(text) as Record<string, unknown> | null) ?? undefined
  } catch {
    return undefined
  }
}
