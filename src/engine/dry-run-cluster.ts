import { ApiError, hasReason, notFound } from '../cluster/api-error.js'
import type { Discovery } from '../cluster/discovery.js'
import { copyOf, touchesOnlyMetadata, withPatch } from '../cluster/patches.js'
import {
  type Cluster,
  type DeleteOptions,
  describeObject,
  type GetOptions,
  groupOf,
  type KubeObject,
  type ListOptions,
  NAMESPACES,
  objectKey,
  type ObjectName,
  type Patch,
  type PatchOptions,
  type ResourceType,
  CRDS,
} from '../cluster/types.js'

interface Unstored {
  /** Absent where it would be deleted. */
  object?: KubeObject
  isWhole?: boolean
  isNew?: boolean
}

/**
 * The cluster as it would be. The server stores no write of a dry run, so without this a function could not create
 * what it has just deleted, or patch what it has just created. The server checks each object's first write.
 */
export class DryRunCluster implements Cluster {
  private readonly unstored = new Map<string, Unstored>()
  /** The keys of what would be created, by kind. */
  private readonly created = new Map<string, Set<string>>()

  /** `cluster` sends each write with `dryRun=All`. */
  constructor(private readonly cluster: Cluster) {}

  get server(): string {
    return this.cluster.server
  }

  async get(type: ResourceType, name: ObjectName, options: GetOptions = {}): Promise<KubeObject | undefined> {
    const known = isOwnShape(options) ? this.unstored.get(objectKey(type, name)) : undefined
    if (!known) return this.cluster.get(type, name, options)
    const stored =
      known.object && !known.isWhole && !options.metadataOnly ? await this.cluster.get(type, name) : undefined
    return (
      known.object && {
        ...stored,
        ...copyOf(known.object),
        ...(stored && { apiVersion: type.apiVersion, kind: type.kind }),
      }
    )
  }

  async *list(type: ResourceType, options: ListOptions = {}): AsyncGenerator<KubeObject> {
    for await (const stored of this.isNewKind(type) ? [] : this.cluster.list(type, options)) {
      const known = this.unstored.get(objectKey(type, stored.metadata))
      if (!known) yield stored
      else if (known.object && !known.isNew) {
        const object = known.isWhole ? copyOf(known.object) : { ...stored, metadata: copyOf(known.object).metadata }
        if (matches(object, options) ?? true) yield object
      }
    }
    for (const key of [...(this.created.get(kindKey(type)) ?? [])]) {
      const { object } = this.unstored.get(key) ?? {}
      if (object && matches(object, options)) yield copyOf(object)
    }
  }

  async create(type: ResourceType, object: KubeObject): Promise<KubeObject> {
    const known = this.unstored.get(objectKey(type, object.metadata))
    if (known?.object) throw new ApiError('conflict', `${describeObject(type.kind, object.metadata)} already exists.`)
    const result = await this.cluster.create(type, object).catch((error: unknown) => {
      // The server looks for a namesake only after it has checked the object.
      const isReplacing = hasReason(error, 'conflict') && known !== undefined
      const isInNewPlace = this.isNew(NAMESPACES, object.metadata.namespace) || this.isNewKind(type)
      if (!isReplacing && !(hasReason(error, 'not-found') && isInNewPlace)) throw error
      return { apiVersion: type.apiVersion, kind: type.kind, ...object }
    })
    const key = objectKey(type, result.metadata)
    this.unstored.set(key, { object: copyOf(result), isWhole: true, isNew: true })
    this.created.set(kindKey(type), (this.created.get(kindKey(type)) ?? new Set<string>()).add(key))
    return result
  }

  async patch(type: ResourceType, name: ObjectName, patch: Patch, options: PatchOptions = {}): Promise<KubeObject> {
    if (!isOwnShape(options)) return this.cluster.patch(type, name, patch, options)
    const key = objectKey(type, name)
    const known = this.unstored.get(key)
    const metadataOnly = options.metadataOnly === true && touchesOnlyMetadata(patch) && !known?.isWhole
    const result = known
      ? await this.patchUnstored(type, name, patch, metadataOnly)
      : await this.cluster.patch(type, name, patch, { ...options, metadataOnly })
    this.unstored.set(key, { ...known, object: copyOf(result), isWhole: !metadataOnly })
    return result
  }

  async delete(type: ResourceType, name: ObjectName, options?: DeleteOptions): Promise<void> {
    const key = objectKey(type, name)
    if (!this.unstored.get(key)?.isNew) await this.cluster.delete(type, name, options)
    this.unstored.set(key, {})
  }

  waitFor(type: ResourceType, name: ObjectName): Promise<KubeObject | undefined> {
    return this.get(type, name)
  }

  kinds(): Promise<Discovery> {
    return this.cluster.kinds()
  }

  private async patchUnstored(
    type: ResourceType,
    name: ObjectName,
    patch: Patch,
    metadataOnly: boolean,
  ): Promise<KubeObject> {
    const current = await this.get(type, name, { metadataOnly })
    if (!current) throw notFound(type, name)
    const result = withPatch(type, current, patch)
    if (result) return result
    throw new ApiError('invalid', `The patch does not apply to ${describeObject(type.kind, name)}.`)
  }

  private isNew(type: ResourceType, name = ''): boolean {
    return this.unstored.get(objectKey(type, { name }))?.isNew === true
  }

  private isNewKind(type: ResourceType): boolean {
    return this.isNew(CRDS, kindKey(type))
  }
}

function kindKey({ apiVersion, plural }: ResourceType): string {
  return `${plural}.${groupOf(apiVersion)}`
}

/** A subresource such as `scale` is an object of another kind. */
function isOwnShape({ subresource = 'status' }: GetOptions): boolean {
  return subresource === 'status'
}

/** Undefined for a selector with more than "key=value" and "key", which only the server can judge. */
function matches({ metadata }: KubeObject, { namespace, labelSelector }: ListOptions): boolean | undefined {
  if (namespace && metadata.namespace !== namespace) return false
  if (/[!(<>]/.test(labelSelector ?? '')) return undefined
  const terms = labelSelector ? labelSelector.split(',').map((term) => term.trim().split(/\s*==?\s*/)) : []
  return terms.every(
    ([key = '', value]) =>
      metadata.labels?.[key] !== undefined && (value ?? metadata.labels[key]) === metadata.labels[key],
  )
}
