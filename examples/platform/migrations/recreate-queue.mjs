import { defineClusterFunction } from 'specshift'
import { CLAIMS, CONFIG_MAPS, STATEFUL_SETS } from './kinds.mjs'

const [OLD_CLASS, NEW_CLASS] = ['acme-retired', 'acme-fast']

/** One provider has retired a storage class, and a StatefulSet's claim templates cannot be edited. */
export const recreateQueue = defineClusterFunction(async ({ cluster, values }) => {
  if (values.get('provider') !== 'acme') return
  const namespace = values.get('namespace')
  const queue = { namespace, name: 'queue' }
  // A run can die between the delete and the create. The next one finds here what to create.
  const noteName = { namespace, name: 'queue-to-recreate' }

  const current = await cluster.get(STATEFUL_SETS, queue)
  let note = await cluster.get(CONFIG_MAPS, noteName)
  if (current?.spec.volumeClaimTemplates?.some(({ spec }) => spec.storageClassName === OLD_CLASS)) {
    const data = { next: JSON.stringify(withNewClass(current)) }
    note = await (note
      ? cluster.patch(CONFIG_MAPS, noteName, { data })
      : cluster.create(CONFIG_MAPS, { metadata: noteName, data }))
    // The pods run on, and the new StatefulSet adopts them.
    await cluster.delete(STATEFUL_SETS, current.metadata, { propagationPolicy: 'Orphan' })
    await cluster.waitFor(STATEFUL_SETS, queue, (found) => found?.metadata.uid !== current.metadata.uid)
  }
  if (note) {
    if (!(await cluster.get(STATEFUL_SETS, queue))) await cluster.create(STATEFUL_SETS, JSON.parse(note.data.next))
    await cluster.delete(CONFIG_MAPS, note.metadata)
  }

  // A claim that never got a volume holds no data. The StatefulSet makes it again, in the new class.
  for await (const { metadata, spec } of cluster.list(CLAIMS, { namespace, labelSelector: 'app=queue' })) {
    const isStuck = spec.storageClassName === OLD_CLASS && !spec.volumeName
    if (isStuck && !metadata.deletionTimestamp) await cluster.delete(CLAIMS, metadata)
  }
})

function withNewClass({ metadata: { namespace, name, labels, annotations }, spec }) {
  const volumeClaimTemplates = spec.volumeClaimTemplates.map((claim) =>
    claim.spec.storageClassName === OLD_CLASS
      ? { ...claim, spec: { ...claim.spec, storageClassName: NEW_CLASS } }
      : claim,
  )
  return { metadata: { namespace, name, labels, annotations }, spec: { ...spec, volumeClaimTemplates } }
}
