import get from 'lodash/get.js'
import { isBuiltInNamespaced } from '../cluster/scopes.js'
import { CRDS, groupOf, type KubeObject, type ResourceType } from '../cluster/types.js'
import { Rejection, Unmodelled } from './server-replies.js'

export type ServedKind = ResourceType & { namespaced: boolean }

const BUILT_IN = {
  v1: 'ConfigMap Namespace Node PersistentVolume PersistentVolumeClaim Pod Secret Service ServiceAccount',
  'apiextensions.k8s.io/v1': 'CustomResourceDefinition',
  'apps/v1': 'DaemonSet Deployment ReplicaSet StatefulSet',
  'batch/v1': 'CronJob Job',
  'networking.k8s.io/v1': 'Ingress IngressClass NetworkPolicy',
  'rbac.authorization.k8s.io/v1': 'ClusterRole ClusterRoleBinding Role RoleBinding',
  'storage.k8s.io/v1': 'StorageClass',
}

/** The kinds that the in-memory cluster serves: the common built-in ones, and those that a test's objects bring. */
export class ServedKinds {
  private readonly kinds: ServedKind[] = []

  constructor() {
    for (const [apiVersion, kinds] of Object.entries(BUILT_IN)) {
      for (const kind of kinds.split(' ')) this.of(apiVersion, kind, true)
    }
  }

  of(apiVersion: string, kind: string, hasNamespace: boolean): ServedKind {
    const known = this.kinds.find((served) => served.apiVersion === apiVersion && served.kind === kind)
    if (known) return known
    const plural = `${kind
      .toLowerCase()
      .replace(/(ss|us|x|ch|sh)$/, '$1e')
      .replace(/([^aeiou])y$/, '$1ie')
      .replace(/s$/, '')}s`
    const added = { apiVersion, kind, plural, namespaced: isBuiltInNamespaced(apiVersion, kind) ?? hasNamespace }
    this.kinds.push(added)
    return added
  }

  learnFrom(object: KubeObject): void {
    if (object.kind !== CRDS.kind) return
    const { group, scope, names, versions } = (get(object, 'spec') ?? {}) as {
      group?: string
      scope?: string
      names?: { kind: string; plural: string }
      versions?: { name: string }[]
    }
    if (!group || !names) return
    for (const { name } of versions ?? []) {
      const { kind, plural } = names
      this.kinds.push({ apiVersion: `${group}/${name}`, kind, plural, namespaced: scope !== 'Cluster' })
    }
  }

  at(apiVersion: string, plural: string): ServedKind {
    const found = this.kinds.find((served) => served.apiVersion === apiVersion && served.plural === plural)
    if (found) return found
    const group = groupOf(apiVersion)
    const isKnownGroup =
      isBuiltInNamespaced(apiVersion, '') !== undefined ||
      this.kinds.some((served) => groupOf(served.apiVersion) === group && served.plural === plural)
    if (isKnownGroup) throw new Unmodelled(`${plural} in ${apiVersion}, unless the test gives such an object`)
    throw new Rejection(404, 'the server could not find the requested resource')
  }
}
