import { Refusal } from '../errors-and-logs/refusal.js'
import { hasReason } from './api-error.js'
import { type ClusterReader, NAMESPACES } from './types.js'

/** The UID of kube-system, which a cluster keeps for life and shares with no other. */
export async function clusterUid(cluster: ClusterReader): Promise<string> {
  try {
    const uid = (await cluster.get(NAMESPACES, { name: 'kube-system' }, { metadataOnly: true }))?.metadata.uid
    if (uid && /^[\w-]+$/.test(uid)) return uid
  } catch (error) {
    if (hasReason(error, 'forbidden'))
      error.message = `Cannot identify the cluster: ${error.message} Grant "get" on the namespace kube-system.`
    throw error
  }
  throw new Refusal('The server has no kube-system namespace. Check the server address in the kubeconfig.', 'api-error')
}
