import { hasReason } from '../cluster/api-error.js'
import type { Discovery } from '../cluster/discovery.js'
import { type Cluster, describeObject, groupOf, type KubeObject, type ObjectName } from '../cluster/types.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import { count } from '../errors-and-logs/wording.js'
import type { Applications } from './argocd/applications.js'
import type { Deployed } from './argocd/cause.js'
import { keyOf, type Resource } from './argocd/tracking.js'
import { someOf } from './commands.js'
import { DEFAULT_TYPES, type Scope, type ScopedType } from './scope.js'
import type { ScopeSettings } from './settings.js'

export interface Found extends Deployed {
  type: ScopedType
  /** Absent where an Application could never create it. */
  object: KubeObject | undefined
  isNamed: boolean
}

export interface Interest {
  /** Beside the objects that are named, or that a sync failed on. */
  isWanted: (type: ScopedType, object: KubeObject) => boolean
  needsContent: (type: ScopedType) => boolean
  /** Whether a failed sync leads on to an object of a kind that is not listed. */
  followsAnyKind: boolean
}

export interface SurveyOptions {
  logger: Logger
  signal: AbortSignal
}

const OBJECTS_PER_PROGRESS_LINE = 500

/** One pass over every object in scope, and over those that a sync failed on. What cannot be read is noted. */
export class Survey {
  readonly problems: string[]
  readonly warnings: string[] = []
  /** Objects that a sync failed on, and that only their kind keeps out of scope. */
  readonly ofOtherKinds: Found[] = []
  seen = 0
  private discovery: Promise<Discovery> | undefined

  constructor(
    private readonly cluster: Cluster,
    private readonly scope: Scope,
    private readonly settings: ScopeSettings,
    private readonly options: SurveyOptions,
  ) {
    this.problems = [...scope.unseen]
  }

  async *listed(needsContent: Interest['needsContent']): AsyncGenerator<{ type: ScopedType; object: KubeObject }> {
    const { logger, signal } = this.options
    const { selector: labelSelector, excludeNamespace = [] } = this.settings
    const forbidden: { type: ScopedType; message: string }[] = []
    for (const type of this.scope.types) {
      if (signal.aborted) break
      const namespace = type.namespaced ? this.settings.namespace : undefined
      try {
        const options = { namespace, labelSelector, metadataOnly: !needsContent(type) }
        for await (const object of this.cluster.list(type, options)) {
          if (this.isStopped()) break
          if (excludeNamespace.includes(object.metadata.namespace ?? '')) continue
          if (++this.seen % OBJECTS_PER_PROGRESS_LINE === 0)
            logger.progress?.(`Looked at ${this.seen} objects, now ${type.plural}`)
          yield { type, object }
        }
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        if (hasReason(error, 'forbidden')) forbidden.push({ type, message: error.message })
        else if (!this.isStopped()) this.problems.push(`Cannot list ${type.plural} (${type.kind}): ${error.message}`)
      }
    }
    this.noteForbidden(forbidden)
  }

  async *found(applications: Applications, interest: Interest): AsyncGenerator<Found> {
    const unmet = new Map(applications.failures)
    const describe = async (type: ScopedType, name: ObjectName, object: KubeObject | undefined): Promise<Found> => {
      const metadata = object?.metadata ?? { namespace: name.namespace, name: name.name }
      const owners = await applications.ownersOf(type, metadata)
      const key = keyOf(type, metadata)
      const failure = applications.failures.get(key)?.find(({ application }) => owners.includes(application))
      if (failure) unmet.delete(key)
      return { type, object, metadata, owners, failure, isNamed: this.scope.named.length > 0 }
    }

    // All are read first, so that a wrong name is refused before anything is written.
    const named: Found[] = []
    for (const { type, ...name } of this.scope.named) {
      const found = await describe(type, name, await this.cluster.get(type, name))
      if (!found.object && found.owners.length === 0)
        throw new Refusal(
          `The cluster has no ${describeObject(type.kind, name)}. Correct the name, or -n.`,
          'bad-option',
        )
      this.seen = named.push(found)
    }
    for (const found of named) if (!this.isStopped()) yield found

    for await (const { type, object } of this.listed(interest.needsContent)) {
      const isWanted = interest.isWanted(type, object)
      if (!isWanted && (unmet.size === 0 || !unmet.has(keyOf(type, object.metadata)))) continue
      const found = await describe(type, object.metadata, object)
      if (isWanted || found.failure) yield found
    }

    const elsewhere = new Set<string>()
    // Whether an object that was not listed has the labels cannot be known.
    const followsFailures = named.length === 0 && this.settings.selector === undefined
    for (const failures of followsFailures ? [...unmet.values()] : []) {
      const resource = failures[0]?.resource
      if (!resource || this.isStopped() || !this.isInNamespace(resource)) continue
      try {
        const listedType = this.scope.types.find((type) => isTypeOf(resource, type))
        const type = listedType ?? (this.settings.kinds ? undefined : await this.typeOf(resource))
        if (!type) continue
        const isFollowed = listedType !== undefined || interest.followsAnyKind
        const object = isFollowed ? await this.cluster.get(type, resource, { metadataOnly: true }) : undefined
        const found = await describe(type, resource, object)
        if (!found.failure)
          for (const { application } of failures) elsewhere.add(`${application.name} (${application.destination})`)
        else if (isFollowed) yield found
        else this.ofOtherKinds.push(found)
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        this.problems.push(
          `Cannot read ${describeObject(resource.kind, resource)}, on which a sync failed: ${error.message}`,
        )
      }
    }
    if (elsewhere.size > 0) {
      this.warnings.push(
        `The sync of ${count(elsewhere.size, 'Application')} failed with "Too long" at a destination that is not known to be this cluster, and is left alone: ${someOf([...elsewhere])}.`,
      )
    }
    if (this.isStopped()) this.problems.push('Stopped before every object was seen. Run again to finish.')
  }

  private isStopped(): boolean {
    return this.options.signal.aborted
  }

  private isInNamespace({ namespace }: Resource): boolean {
    const { namespace: wanted = namespace, excludeNamespace = [] } = this.settings
    return namespace === wanted && !excludeNamespace.includes(namespace ?? '')
  }

  private async typeOf(resource: Resource): Promise<ScopedType | undefined> {
    const among = (types: ScopedType[]): ScopedType | undefined => types.find((type) => isTypeOf(resource, type))
    return among(DEFAULT_TYPES) ?? among((await (this.discovery ??= this.cluster.kinds())).types)
  }

  /** One line, however many kinds. */
  private noteForbidden(forbidden: { type: ScopedType; message: string }[]): void {
    const [first] = forbidden
    if (!first) return
    const plurals = someOf(forbidden.map(({ type }) => type.plural))
    const mayNarrow = this.settings.namespace === undefined && forbidden.some(({ type }) => type.namespaced)
    const narrow = mayNarrow ? ', or pass -n NAMESPACE if your rights end at one namespace' : ''
    this.problems.push(
      forbidden.length === 1
        ? `Cannot list ${plurals} (${first.type.kind}): ${first.message} Grant "list" on ${plurals}${narrow}.`
        : `Cannot list ${plurals}: ${first.message} Grant "list" on these ${forbidden.length} kinds${narrow}.`,
    )
  }
}

function isTypeOf({ group = '', kind }: Resource, type: ScopedType): boolean {
  return kind === type.kind && group === groupOf(type.apiVersion)
}
