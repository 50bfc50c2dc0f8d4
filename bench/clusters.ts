import { randomBytes } from 'node:crypto'
import pMap from 'p-map'
import type { ControlPlane } from '../tests/support/control-plane.js'

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'
const AS_KUBECTL = '?fieldManager=kubectl-client-side-apply'
const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions'

// Words that repeat, so that it compresses about as a manifest does, and not to nothing.
const words = Array.from({ length: 300 }, () => randomBytes(5).toString('hex'))
const prose = Array.from({ length: 100_000 }, () => words[Math.floor(Math.random() * words.length)]).join(' ')
const text = (bytes: number) => prose.slice(Math.floor(Math.random() * 500_000)).slice(0, bytes)
const inParallel = <T>(items: T[], work: (item: T) => Promise<unknown>) =>
  pMap(items, async (item) => void (await work(item)), { concurrency: 8 })
const upTo = (count: number) => [...Array(count).keys()]

export interface Population {
  oversized: number
  /** Puts the oversized annotations back. */
  spoil(): Promise<unknown>
}

function population(plane: ControlPlane, paths: string[], bytes: number): Population {
  const annotate = (path: string) =>
    plane.request(
      'PATCH',
      path + AS_KUBECTL,
      { metadata: { annotations: { [LAST_APPLIED]: text(bytes) } } },
      'application/merge-patch+json',
    )
  return { oversized: paths.length, spoil: () => inParallel(paths, annotate) }
}

export const mixedSizes = (index: number) => (index % 100 === 99 ? 500_000 : index % 10 === 5 ? 60_000 : 4000)

export async function configMaps(
  plane: ControlPlane,
  count: number,
  sizeOf: (index: number) => number,
  oversized: number,
  bytes = 150_000,
) {
  const path = '/api/v1/namespaces/default/configmaps'
  const nameOf = (index: number) => `map-${String(index).padStart(6, '0')}`
  await inParallel(upTo(count), (index) =>
    plane.request('POST', path + AS_KUBECTL, {
      metadata: { name: nameOf(index) },
      data: { content: text(sizeOf(index)) },
    }),
  )
  return population(
    plane,
    upTo(oversized).map((index) => `${path}/${nameOf((index * count) / oversized)}`),
    bytes,
  )
}

export async function largeCrds(plane: ControlPlane, count: number) {
  await inParallel(upTo(count), (index) => {
    const properties = Object.fromEntries(
      upTo(500).map((field) => [`field${field}`, { type: 'string', description: text(350) }]),
    )
    const versions = [
      { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', properties } } },
    ]
    const spec = {
      group: 'example.com',
      scope: 'Namespaced',
      names: { plural: `k${index}s`, kind: `K${index}` },
      versions,
    }
    return plane.request('POST', CRDS + AS_KUBECTL, { metadata: { name: `k${index}s.example.com` }, spec })
  })
  return population(
    plane,
    upTo(count).map((index) => `${CRDS}/k${index}s.example.com`),
    200_000,
  )
}
