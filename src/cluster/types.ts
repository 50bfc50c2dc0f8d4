export interface ResourceType {
  apiVersion: string
  kind: string
  plural: string
}

export interface ObjectName {
  namespace?: string | undefined
  name: string
}

export interface FieldSet {
  [field: string]: FieldSet
}

export interface ManagedFieldsEntry {
  manager?: string
  operation?: string
  apiVersion?: string
  time?: string
  subresource?: string
  fieldsType?: string
  fieldsV1?: FieldSet
}

export interface ObjectMeta extends ObjectName {
  uid?: string
  resourceVersion?: string
  labels?: Record<string, string>
  annotations?: Record<string, string>
  managedFields?: ManagedFieldsEntry[]
  ownerReferences?: { kind: string; name: string }[]
}

export interface KubeObject {
  apiVersion?: string
  kind?: string
  metadata: ObjectMeta
  [field: string]: unknown
}

export interface ReadOptions {
  /** Leaves out everything but `metadata`, which is much cheaper for large objects. */
  metadataOnly?: boolean
}

export interface ListOptions extends ReadOptions {
  /** All namespaces, where absent. */
  namespace?: string | undefined
  labelSelector?: string | undefined
}

export interface JsonPatchOperation {
  op: 'add' | 'remove' | 'replace' | 'move' | 'copy' | 'test'
  path: string
  from?: string
  value?: unknown
}

export interface ClusterReader {
  /** Resolves to undefined where the object does not exist. */
  get(type: ResourceType, name: ObjectName, options?: ReadOptions): Promise<KubeObject | undefined>
  /** Yields each object once, fetching page by page. */
  list(type: ResourceType, options?: ListOptions): AsyncIterable<KubeObject>
}

/** There is no delete: a migration never removes a user's object. */
export interface Cluster extends ClusterReader {
  create(type: ResourceType, object: KubeObject): Promise<KubeObject>
  /** A list is a JSON patch, and a map is a merge patch. */
  patch(
    type: ResourceType,
    name: ObjectName,
    patch: JsonPatchOperation[] | Record<string, unknown>,
    options?: ReadOptions,
  ): Promise<KubeObject>
}

export const CONFIG_MAPS: ResourceType = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' }
export const NAMESPACES: ResourceType = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces' }
export const CRDS: ResourceType = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0))
}

export function describeObject(
  kind: string,
  { namespace, name }: { namespace?: string | null | undefined; name: string },
): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`
}
