import get from 'lodash/get.js'
import { hasReason } from '../cluster/api-error.js'
import {
  type Cluster,
  type ClusterReader,
  CRDS,
  groupOf,
  type KubeObject,
  type ObjectMeta,
  type ResourceType,
} from '../cluster/types.js'
import { messageOf, Refusal } from '../errors-and-logs/refusal.js'

const APPLICATIONS: ResourceType = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', plural: 'applications' }
const TRACKING_ID = 'argocd.argoproj.io/tracking-id'
const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options'
const SERVER_SIDE = 'ServerSideApply=true'
const MAX_ATTEMPTS = 5

/** What it takes to find an object's Application, without keeping the object. */
export interface Tracked {
  key: string
  trackedBy: string | undefined
}

export interface Application {
  namespace: string
  name: string
  serverSideApply: boolean
  /** The parent Application or ApplicationSet that would undo an edit. */
  managedBy?: string | undefined
}

export interface ApplicationChange extends Application {
  outcome: 'enabled' | 'would-enable' | 'unchanged' | 'failed'
  error?: string
}

function keyOf(group: string, kind: string, namespace: string | undefined, name: string): string {
  return `${group}/${kind}:${namespace ?? ''}/${name}`
}

export function track(type: ResourceType, { namespace, name, annotations }: ObjectMeta): Tracked {
  const group = groupOf(type.apiVersion)
  const [, application, resource, ownName] =
    /^([^:]+):([^:]*):[^/]*\/(.*)$/.exec(annotations?.[TRACKING_ID] ?? '') ?? []
  // A controller may have copied the annotation from another object.
  const isOwn = resource === `${group}/${type.kind}` && ownName === name
  return { key: keyOf(group, type.kind, namespace, name), trackedBy: isOwn ? application : undefined }
}

export function asksForServerSide(annotations: Record<string, string> | undefined): boolean {
  return (annotations?.[SYNC_OPTIONS] ?? '').split(',').some((option) => option.trim() === SERVER_SIDE)
}

function syncOptionsOf(application: KubeObject): string[] {
  return (get(application, 'spec.syncPolicy.syncOptions') as string[] | null | undefined) ?? []
}

/** An Application for another cluster can list a CRD of the same name. */
function deploysHere(application: KubeObject): boolean {
  const { server, name } = (get(application, 'spec.destination') ?? {}) as { server?: string; name?: string }
  return server
    ? /^https:\/\/kubernetes\.default(\.svc[\w.]*)?(:443)?\/?$/.test(server)
    : (name ?? 'in-cluster') === 'in-cluster'
}

/** The Applications that own each object, by its key. Empty where Argo CD is not installed. */
export async function findApplications(
  cluster: ClusterReader,
  objects: Tracked[],
  problems: string[],
): Promise<Map<string, Application[]>> {
  const wanted = new Set(objects.map(({ key }) => key))
  const listing = new Map<string, Application[]>()
  const byName = new Map<string, Application>()
  try {
    for await (const object of objects.length > 0 ? cluster.list(APPLICATIONS) : []) {
      const { namespace = '', name, ownerReferences } = object.metadata
      const set = ownerReferences?.find(({ kind }) => kind === 'ApplicationSet')
      const parent = track(APPLICATIONS, object.metadata).trackedBy
      const managedBy = set ? `ApplicationSet ${set.name}` : parent && `Application ${parent}`
      const application = { namespace, name, serverSideApply: syncOptionsOf(object).includes(SERVER_SIDE), managedBy }
      byName.set(`${namespace}_${name}`, application)
      if (!byName.has(name) || namespace === 'argocd') byName.set(name, application)

      const resources = get(object, 'status.resources') as
        { group?: string; kind: string; namespace?: string; name: string }[] | undefined
      for (const { group = '', kind, namespace, name } of deploysHere(object) ? (resources ?? []) : []) {
        const key = keyOf(group, kind, kind === CRDS.kind ? '' : namespace, name)
        if (wanted.has(key) || kind === APPLICATIONS.kind) listing.set(key, [...(listing.get(key) ?? []), application])
      }
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    if (!hasReason(error, 'not-found'))
      problems.push(`Cannot list Argo CD's Applications, so none is named: ${error.message}`)
  }
  for (const application of byName.values()) {
    const parent = listing.get(track(APPLICATIONS, application).key)?.[0]
    application.managedBy ??= parent && `Application ${parent.name}`
  }
  return new Map(
    objects.map(({ key, trackedBy }) => {
      const tracker = byName.get(trackedBy ?? '')
      return [key, tracker ? [tracker] : (listing.get(key) ?? [])]
    }),
  )
}

export async function enableServerSideApply(
  cluster: Cluster,
  application: Application,
  dryRun: boolean,
): Promise<ApplicationChange> {
  for (let attempt = 1; ; attempt++) {
    try {
      const current = await cluster.get(APPLICATIONS, application)
      if (!current) return { ...application, outcome: 'failed', error: 'It was deleted meanwhile.' }
      const options = syncOptionsOf(current)
      if (options.includes(SERVER_SIDE)) return { ...application, serverSideApply: true, outcome: 'unchanged' }
      const syncOptions = [...options.filter((option) => !option.startsWith('ServerSideApply=')), SERVER_SIDE]
      const metadata = { resourceVersion: current.metadata.resourceVersion }
      await cluster.patch(
        APPLICATIONS,
        application,
        { metadata, spec: { syncPolicy: { syncOptions } } },
        { metadataOnly: true },
      )
      return { ...application, serverSideApply: !dryRun, outcome: dryRun ? 'would-enable' : 'enabled' }
    } catch (error) {
      if (!hasReason(error, 'conflict') || attempt === MAX_ATTEMPTS)
        return { ...application, outcome: 'failed', error: messageOf(error) }
    }
  }
}
