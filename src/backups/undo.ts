import omit from 'lodash/omit.js'
import pMap, { pMapSkip } from 'p-map'
import { hasReason } from '../cluster/api-error.js'
import { withGuard } from '../cluster/patches.js'
import type { Cluster, KubeObject } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { formatPath } from '../values/path.js'
import { childOf, isMap, same, setChild, type ValueMap } from '../yaml/value.js'
import { type FieldChange, holds } from './field-changes.js'
import type { History } from './reading.js'
import type { BeforeImage } from './records.js'

const MAX_CONFLICTS = 6
const SET_BY_SERVER = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
]
const DELETION_FINALIZERS = ['orphan', 'foregroundDeletion']
const CONTENT_OUTSIDE = new Map([
  ['Namespace', 'The objects that were in it are not in the backup.'],
  ['CustomResourceDefinition', 'The objects of its kind are not in the backup.'],
  ['PersistentVolumeClaim', "Its volume's data is not in the backup."],
  ['PersistentVolume', 'Its data is not in the backup.'],
])

export interface Undone {
  kind: string
  namespace: string | null
  name: string
  outcome?: string
  note?: string
  error?: string
}

export interface UndoOptions {
  concurrency: number
  logger: Logger
  signal: AbortSignal
  /** For writes that take more to undo than putting their fields back. Returns nothing for the others. */
  special?: (history: History) => Promise<Undone> | undefined
}

/** Undoes what can be undone, and names the rest. One object's failure is reported, and the rest goes on. */
export async function undo(
  cluster: Cluster,
  histories: AsyncIterable<History>,
  options: UndoOptions,
): Promise<Undone[]> {
  const { concurrency, logger, signal, special } = options
  let done = 0
  const undoOne = async (history: History): Promise<Undone> => {
    const [{ kind, namespace = null, name }] = history
    logger.progress?.(`Restoring object ${++done}`)
    for (let conflicts = 1; ; conflicts++) {
      try {
        if (signal.aborted) throw new Refusal('Interrupted. Run again to finish.', 'interrupted')
        return await (special?.(history) ?? undoWrites(cluster, history))
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        if (hasReason(error, 'conflict', 'not-found') && conflicts < MAX_CONFLICTS) continue
        return { kind, namespace, name, outcome: 'failed', error: withoutValues(error.message) }
      }
    }
  }

  const deleted: History[] = []
  const unlessDeleted = (history: History): Promise<Undone> | typeof pMapSkip => {
    if (history.every(({ action }) => action !== 'deleted')) return undoOne(history)
    deleted.push(history)
    return pMapSkip
  }
  const others = await pMap(histories, unlessDeleted, { concurrency })
  // Last first, so that a namespace or a CRD is back before what was in it.
  return [...others, ...(await pMap(deleted.reverse(), undoOne, { concurrency: 1 }))]
}

/** Validation quotes the value that it refuses, which may be a secret. */
function withoutValues(message: string): string {
  return message.replace(/(\{\\*"|map\[).*/s, '[object content withheld]')
}

interface Result {
  outcome: 'restored' | 'skipped' | 'gone'
  note?: string | undefined
}

async function undoWrites(cluster: Cluster, history: History): Promise<Undone> {
  const [{ kind, namespace = null, name }] = history
  // Before an object that the run made, there is no earlier state to go back to.
  const created = history.findIndex(({ action }) => action === 'created')
  const writes = created === -1 ? history : history.slice(0, created + 1)
  const results: Result[] = []
  const undoers = { created: nameCreated, patched: revert, deleted: recreate }
  let uid = (await cluster.get(history[0], history[0], { metadataOnly: true }))?.metadata.uid
  for (const image of writes.toReversed()) {
    if (image.action === 'created' && created > 0) continue
    const wasRecreated = results.at(-1)?.outcome === 'restored' && uid === undefined
    if (image.action === 'patched' && !wasRecreated && uid !== undefined && uid !== image.uid)
      results.push({ outcome: 'skipped', note: 'It was deleted and recreated since the backup.' })
    else results.push(await undoers[image.action](cluster, image))
    if (image.action === 'deleted' && results.at(-1)?.outcome === 'restored') uid = undefined
  }
  const outcome = (['restored', 'skipped', 'gone'] as const).find((word) =>
    results.some((result) => result.outcome === word),
  )
  const note = [...new Set(results.flatMap((result) => result.note ?? []))].join(' ')
  return { kind, namespace, name, outcome: outcome ?? 'gone', ...(note && { note }) }
}

async function nameCreated(cluster: Cluster, image: BeforeImage): Promise<Result> {
  if (!(await cluster.get(image, image, { metadataOnly: true }))) return { outcome: 'gone' }
  return { outcome: 'skipped', note: 'The run created it, and restore deletes nothing. Delete it if it is not wanted.' }
}

/** All of a patch or none of it: half of one may be a state that the object was never in. */
async function revert(cluster: Cluster, image: BeforeImage): Promise<Result> {
  const { fields = [], subresource } = image
  const current = await cluster.get(image, image, { subresource: subresource === 'status' ? undefined : subresource })
  if (!current) return { outcome: 'gone' }
  const changed = fields.filter((field) => !holds(current, field, 'before'))
  if (changed.length === 0) return { outcome: 'skipped', note: 'It is already as in the backup.' }
  const others = changed.filter((field) => !holds(current, field, 'after')).map(({ path }) => formatPath(path))
  if (others.length > 0)
    return { outcome: 'skipped', note: `Changed again since, so a patch is not undone: ${others.join(', ')}.` }
  await cluster.patch(image, image, withGuard(patchBack(changed), current), { subresource })
  return { outcome: 'restored' }
}

function patchBack(fields: FieldChange[]): ValueMap {
  const patch: ValueMap = {}
  for (const { path, before = null } of fields) {
    let parent = patch
    for (const key of path.slice(0, -1)) {
      if (!isMap(childOf(parent, key))) setChild(parent, key, {})
      parent = childOf(parent, key) as ValueMap
    }
    setChild(parent, path.at(-1) ?? '', before)
  }
  return patch
}

async function recreate(cluster: Cluster, image: BeforeImage): Promise<Result> {
  const object: KubeObject = image.object ?? { metadata: image }
  const found = await cluster.get(image, image)
  const current = found?.metadata
  if (current?.deletionTimestamp)
    return { outcome: 'skipped', note: 'It is still being deleted. Restore again once it has gone.' }
  if (current && current.uid === image.uid) return { outcome: 'skipped', note: 'It was not deleted after all.' }
  const content = (whole: KubeObject): ValueMap => omit(whole, 'metadata', 'status') as ValueMap
  if (found && same(content(found), content(object)))
    return { outcome: 'skipped', note: 'It is already as in the backup.' }
  if (current)
    return {
      outcome: 'skipped',
      note: 'A newer object has its name. To have the old one back, delete that and restore again.',
    }
  const owner = object.metadata.ownerReferences?.find(({ controller }) => controller)
  if (owner)
    return { outcome: 'skipped', note: `It is not recreated, because ${owner.kind} ${owner.name} controls it.` }

  const finalizers = object.metadata.finalizers?.filter((finalizer) => !DELETION_FINALIZERS.includes(finalizer))
  await cluster.create(image, {
    ...object,
    metadata: { ...omit(object.metadata, SET_BY_SERVER), finalizers },
  } as KubeObject)
  return { outcome: 'restored', note: CONTENT_OUTSIDE.get(image.kind) }
}
