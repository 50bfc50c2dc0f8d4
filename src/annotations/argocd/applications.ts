import memoize from 'lodash/memoize.js'
import pMap from 'p-map'
import { hasReason } from '../../cluster/api-error.js'
import { type Cluster, CRDS, type ObjectMeta, type ResourceType } from '../../cluster/types.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import {
  type ApplicationObject,
  APPLICATIONS,
  type Failure,
  failuresOf,
  type IgnoreRule,
  isAutomated,
  isBetweenFailures,
  SERVER_SIDE,
  syncOptionsOf,
} from './application.js'
import { destinationOf, Destinations, syncTimesOf, wasWrittenDuring } from './destination.js'
import { manifestSetsOptions, parentSource, readApplicationSet, type Source } from './source.js'
import { keyOf, resourceKey, trackerOf } from './tracking.js'

const USUAL_NAMESPACE = 'argocd'
const LONGEST_ATTEMPT_MS = 15_000
const READS_AT_ONCE = 16

/** The little that is kept of each Application. */
export interface Application {
  namespace: string
  name: string
  syncOptions: string[]
  isAutomated: boolean
  destination: string
  syncTimes: [string, string][]
  ignoreRules: IgnoreRule[]
  applicationSet: string | undefined
  trackedBy: string | undefined
  manifestSetsOptions: boolean | undefined
}

export interface FailedSync extends Failure {
  application: Application
}

/** An Application as reports show it. */
export interface ApplicationReport {
  namespace: string
  name: string
  serverSideApply: boolean
  /** The parent Application or the ApplicationSet that writes it. */
  managedBy?: string | undefined
}

/** Every Application of the cluster, from one list. There are none where Argo CD is not installed. */
export class Applications {
  /** Why some or all could not be read. */
  unread: { message: string; isForbidden: boolean } | undefined
  /** By the key of the object, whatever the destination. */
  readonly failures = new Map<string, FailedSync[]>()
  private readonly byName = new Map<string, Application>()
  private readonly listing = new Map<string, Application[]>()
  private readonly destinations: Destinations

  constructor(private readonly cluster: Cluster) {
    this.destinations = new Destinations(cluster)
  }

  async read(signal: AbortSignal): Promise<this> {
    try {
      if (await this.isServed()) await this.readIn(undefined, signal)
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      if (hasReason(error, 'not-found') || signal.aborted) return this
      const isForbidden = hasReason(error, 'forbidden')
      if (isForbidden && !(await this.mayBeInstalled())) return this
      const isUsualRead = isForbidden && (await this.readIn(USUAL_NAMESPACE, signal).catch(() => false))
      const where = isUsualRead ? ` outside the namespace ${USUAL_NAMESPACE}` : ''
      this.unread = { message: `Cannot list Argo CD's Applications${where}: ${error.message}`, isForbidden }
    }
    return this
  }

  /** The Applications that deploy an object, which need not exist. */
  async ownersOf(type: ResourceType, metadata: ObjectMeta): Promise<Application[]> {
    const key = keyOf(type, metadata)
    const failing = (this.failures.get(key) ?? []).map(({ application }) => application)
    const tracker = this.byName.get(trackerOf(type, metadata) ?? '')
    const candidates = [...new Set([...failing, ...(tracker ? [] : (this.listing.get(key) ?? []))])]
    const known = candidates.filter(({ destination }) => this.destinations.isKnownAddress(destination))
    if (tracker || known.length > 0) return [...new Set([...(tracker ? [tracker] : []), ...known])]

    const isHere = await pMap(candidates, ({ destination }) => this.destinations.isHere(destination), {
      concurrency: READS_AT_ONCE,
    })
    if (isHere.includes(true)) return candidates.filter((_, index) => isHere[index])
    // A fleet is synced all at once, so the time of a write settles it only where one Application fits.
    const writers = candidates.filter(({ syncTimes }) => wasWrittenDuring(syncTimes, metadata))
    return writers.length === 1 ? writers : []
  }

  async sourceOf(application: Application): Promise<Source | undefined> {
    const { namespace, name, applicationSet, trackedBy } = application
    if (applicationSet !== undefined) return (await this.applicationSet(`${namespace}/${applicationSet}`))(name)
    const parent =
      this.byName.get(trackedBy ?? '') ??
      this.listing
        .get(keyOf(APPLICATIONS, application))
        ?.find(({ destination }) => this.destinations.isKnownAddress(destination)) ??
      (trackedBy === undefined ? undefined : { name: trackedBy, syncOptions: [], ignoreRules: [] })
    return parent && parentSource(parent, application)
  }

  async reportOn(application: Application): Promise<ApplicationReport> {
    const { namespace, name, syncOptions } = application
    const managedBy = (await this.sourceOf(application))?.name
    return { namespace, name, serverSideApply: syncOptions.includes(SERVER_SIDE), managedBy }
  }

  private readonly applicationSet = memoize((path: string) => {
    const [namespace, name = ''] = path.split('/')
    return readApplicationSet(this.cluster, { namespace, name })
  })

  /** Asked of a namespace that seldom has any, so that a cluster without Argo CD is asked for metadata only. */
  private async isServed(): Promise<boolean> {
    try {
      const found = this.cluster.list(APPLICATIONS, { namespace: 'kube-system', metadataOnly: true })
      const items = found[Symbol.asyncIterator]()
      await items.next()
      await items.return?.()
      return true
    } catch (error) {
      if (hasReason(error, 'forbidden')) return true
      if (hasReason(error, 'not-found')) return false
      throw error
    }
  }

  private async readIn(namespace: string | undefined, signal: AbortSignal): Promise<true> {
    const unsettled: ApplicationObject[] = []
    for await (const object of this.cluster.list(APPLICATIONS, { namespace })) {
      if (isBetweenFailures(object)) unsettled.push(object)
      else this.add(object)
    }
    const deadline = Date.now() + LONGEST_ATTEMPT_MS
    const settle = async (object: ApplicationObject): Promise<void> => {
      const options = { timeoutMs: Math.max(deadline - Date.now(), 1), signal }
      const settled = await this.cluster
        .waitFor(APPLICATIONS, object.metadata, (now) => !now || !isBetweenFailures(now), options)
        // An attempt that lasts this long has got past its applies.
        .catch(() => object)
      if (settled) this.add(settled)
    }
    await pMap(unsettled, settle, { concurrency: READS_AT_ONCE })
    return true
  }

  private add(object: ApplicationObject): void {
    const { namespace = '', name, ownerReferences } = object.metadata
    const application: Application = {
      namespace,
      name,
      syncOptions: syncOptionsOf(object),
      isAutomated: isAutomated(object),
      destination: destinationOf(object),
      syncTimes: syncTimesOf(object),
      ignoreRules: object.spec?.ignoreDifferences ?? [],
      applicationSet: ownerReferences?.find(({ kind }) => kind === 'ApplicationSet')?.name,
      trackedBy: trackerOf(APPLICATIONS, object.metadata),
      manifestSetsOptions: manifestSetsOptions(object.metadata),
    }
    this.byName.set(`${namespace}_${name}`, application)
    if (!this.byName.has(name) || namespace === USUAL_NAMESPACE) this.byName.set(name, application)
    this.destinations.learnFrom(object)
    for (const resource of object.status?.resources ?? []) {
      append(
        this.listing,
        resourceKey(resource.kind === CRDS.kind ? { ...resource, namespace: '' } : resource),
        application,
      )
    }
    for (const failure of failuresOf(object))
      append(this.failures, resourceKey(failure.resource), { ...failure, application })
  }

  /** The server forbids a list before it looks for the kind. */
  private async mayBeInstalled(): Promise<boolean> {
    const discovery = await this.cluster.kinds().catch(() => undefined)
    return (
      discovery?.types.some(
        ({ apiVersion, kind }) => apiVersion === APPLICATIONS.apiVersion && kind === APPLICATIONS.kind,
      ) ?? true
    )
  }
}

function append<Item>(lists: Map<string, Item[]>, key: string, item: Item): void {
  const list = lists.get(key)
  if (list) list.push(item)
  else lists.set(key, [item])
}
