import { DEFAULT_SCOPE, type Scope } from './survey.js'
import type { ApiClient } from '../cluster/client.js'
import { discover, typeNamed } from '../cluster/discovery.js'
import type { ScopeSettings } from './settings.js'

/** The objects that the flags ask for, and the API groups that could not be asked about. */
export async function scopeFor(client: ApiClient, flags: ScopeSettings): Promise<{ scope: Scope; unseen: string[] }> {
  const { kinds, allKinds, namespace } = flags
  const filters = { namespace, labelSelector: flags.selector, excludeNamespaces: flags.excludeNamespace }
  if (kinds) {
    const discovery = await discover(client)
    return { scope: { ...filters, types: [...new Set(kinds.map((name) => typeNamed(discovery, name)))] }, unseen: [] }
  }
  const { types, problems } = allKinds ? await discover(client) : { ...DEFAULT_SCOPE, problems: [] }
  // Someone who names a namespace does not mean the whole cluster's CRDs as well.
  return {
    scope: { ...filters, types: types.filter(({ namespaced }) => namespaced || namespace === undefined) },
    unseen: problems,
  }
}
