import { hasReason } from '../cluster/api-error.js'
import { type ClusterReader, CONFIG_MAPS, CRDS, type KubeObject, type ResourceType } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { messageOf, Refusal } from '../errors-and-logs/refusal.js'

export interface Scope {
  types: (ResourceType & { namespaced: boolean })[]
  namespace?: string | undefined
  labelSelector?: string | undefined
  excludeNamespaces?: string[] | undefined
}

export const DEFAULT_SCOPE: Scope = {
  types: [
    { ...CRDS, namespaced: false },
    { ...CONFIG_MAPS, namespaced: true },
  ],
}

export interface Found {
  type: ResourceType
  object: KubeObject
}

const OBJECTS_PER_PROGRESS_LINE = 500

/** One pass over the metadata of every object in scope. A kind that cannot be listed is noted, and the rest goes on. */
export class Survey {
  readonly problems: string[] = []
  seen = 0

  constructor(
    private readonly cluster: ClusterReader,
    private readonly scope: Scope,
    private readonly logger: Logger,
    private readonly signal: AbortSignal,
  ) {}

  async *objects(isWanted: (object: KubeObject) => boolean): AsyncGenerator<Found> {
    const { labelSelector, excludeNamespaces = [] } = this.scope
    for (const type of this.scope.types) {
      const namespace = type.namespaced ? this.scope.namespace : undefined
      try {
        for await (const object of this.cluster.list(type, { namespace, labelSelector, metadataOnly: true })) {
          if (this.signal.aborted) break
          if (excludeNamespaces.includes(object.metadata.namespace ?? '')) continue
          if (++this.seen % OBJECTS_PER_PROGRESS_LINE === 0)
            this.logger.progress?.(`Looked at ${this.seen} objects, now ${type.plural}`)
          if (isWanted(object)) yield { type, object }
        }
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        const fix = hasReason(error, 'forbidden') ? ` Grant "list" on ${type.plural}.` : ''
        if (!this.signal.aborted)
          this.problems.push(`Cannot list ${type.plural} (${type.kind}): ${messageOf(error)}${fix}`)
      }
      if (this.signal.aborted) {
        this.problems.push('Stopped before every object was seen. Run again to finish.')
        return
      }
    }
  }
}
