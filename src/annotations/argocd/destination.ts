import memoize from 'lodash/memoize.js'
import { type Cluster, CONFIG_MAPS, groupOf, type ObjectMeta, type ResourceType } from '../../cluster/types.js'
import { Refusal } from '../../errors-and-logs/refusal.js'
import { ARGO_CD_MANAGERS } from '../ownership.js'
import type { ApplicationObject } from './application.js'
import { type Resource, trackerOf } from './tracking.js'

const IN_CLUSTER = /^(in-cluster|https:\/\/kubernetes\.default(\.svc[\w.]*)?(:443)?\/?)$/
const WITNESSES_ASKED = 3
/** Common kinds that hold no secret, and that Argo CD marks with their Application's name. */
const WITNESS_TYPES: ResourceType[] = [
  CONFIG_MAPS,
  { apiVersion: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts' },
  { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' },
]

interface Witness {
  type: ResourceType
  resource: Resource
  /** The names by which a tracking annotation may know its Application. */
  names: string[]
}

export function destinationOf({ spec }: ApplicationObject): string {
  return spec?.destination?.server || spec?.destination?.name || 'in-cluster'
}

/** Tells which destinations are this cluster. An Application for another can list a CRD of the same name. */
export class Destinations {
  private readonly witnesses = new Map<string, Witness[]>()

  constructor(private readonly cluster: Cluster) {}

  learnFrom(application: ApplicationObject): void {
    const destination = destinationOf(application)
    if (this.isKnownAddress(destination)) return
    const { namespace = '', name } = application.metadata
    const known = this.witnesses.get(destination) ?? []
    this.witnesses.set(destination, known)
    for (const resource of application.status?.resources ?? []) {
      const type = WITNESS_TYPES.find(
        ({ apiVersion, kind }) => kind === resource.kind && groupOf(apiVersion) === (resource.group ?? ''),
      )
      if (type && known.length < WITNESSES_ASKED) known.push({ type, resource, names: [name, `${namespace}_${name}`] })
    }
  }

  isKnownAddress(destination: string): boolean {
    const plain = (address: string): string => address.toLowerCase().replace(/(:443)?\/*$/, '')
    return IN_CLUSTER.test(destination) || plain(destination) === plain(this.cluster.server)
  }

  /** By its address, or because what its Applications deploy is here and bears their mark. */
  readonly isHere = memoize(async (destination: string): Promise<boolean> => {
    if (this.isKnownAddress(destination)) return true
    for (const { type, resource, names } of this.witnesses.get(destination) ?? []) {
      try {
        const object = await this.cluster.get(type, resource, { metadataOnly: true })
        if (object && names.includes(trackerOf(type, object.metadata) ?? '')) return true
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
      }
    }
    return false
  })
}

/** From when to when, for each sync that the Application remembers. */
export function syncTimesOf({ status }: ApplicationObject): [string, string][] {
  return (status?.history ?? []).map(({ deployStartedAt = '', deployedAt = '' }) => [
    deployStartedAt || deployedAt,
    deployedAt,
  ])
}

export function wasWrittenDuring(syncTimes: [string, string][], { managedFields = [] }: ObjectMeta): boolean {
  return managedFields.some(
    ({ manager = '', time = '' }) =>
      ARGO_CD_MANAGERS.includes(manager) && syncTimes.some(([from, to]) => from <= time && time <= to),
  )
}
