import { randomUUID } from 'node:crypto'
import type { ApiReply, ApiRequest, Transport } from '../cluster/transport.js'
import { describeObject, groupOf, type KubeObject, NAMESPACES, type ObjectName } from '../cluster/types.js'
import { messageOf } from '../errors-and-logs/refusal.js'
import type { Value } from '../yaml/value.js'
import { Faults, type RecordedRequest } from './faults.js'
import { parseSelector } from './label-selector.js'
import { admitted, patched } from './patching.js'
import { type ServedKind, ServedKinds } from './served-kinds.js'
import { Rejection, Unmodelled } from './server-replies.js'

const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?$/

/** An API server in memory. It stands in for the network alone, so the real client's paging and retries run on it. */
export class MemoryCluster implements Transport {
  readonly server = 'the in-memory cluster'
  readonly requests: RecordedRequest[] = []
  /** Kept, because the function under test may catch it. */
  unmodelled: Unmodelled | undefined
  faults = new Faults()
  private readonly kinds = new ServedKinds()
  private readonly stored = new Map<string, KubeObject>()
  private readonly namespaces = new Set(['default', 'kube-system'])
  /** What is left of each list under way. A list shows the cluster as it was at its first page. */
  private readonly remainders: KubeObject[][] = []
  private revision = 0

  constructor(
    objects: readonly KubeObject[] = [],
    private readonly pageSize = Infinity,
  ) {
    for (const object of objects) this.kinds.learnFrom(object)
    for (const object of objects) this.seed(JSON.parse(JSON.stringify(object)) as KubeObject)
  }

  get objects(): KubeObject[] {
    return structuredClone([...this.stored.values()])
  }

  send(request: ApiRequest): Promise<ApiReply> {
    return new Promise((resolve) => resolve(this.answer(request)))
  }

  close(): void {
    // There is no connection.
  }

  private seed(object: KubeObject): void {
    const { apiVersion, kind, metadata } = object as Partial<KubeObject>
    if (!apiVersion || !kind || !metadata?.name)
      throw new Error('Each object needs apiVersion, kind and metadata.name.')
    const type = this.kinds.of(apiVersion, kind, metadata.namespace !== undefined)
    if (type.namespaced) this.namespaces.add((metadata.namespace ??= 'default'))
    try {
      this.create(type, metadata.namespace, object, false)
    } catch (error) {
      throw new Error(`${describeObject(kind, metadata)} cannot exist in a cluster: ${messageOf(error)}`, {
        cause: error,
      })
    }
  }

  private answer({ method, path, accept, body }: ApiRequest): ApiReply {
    const { pathname, searchParams: query } = new URL(path, 'memory://cluster')
    const parts: (string | undefined)[] = PATH.exec(pathname) ?? []
    const [, core, grouped, namespace, plural = pathname, name] = parts.map((part) => part && decodeURIComponent(part))
    const content = body === undefined ? undefined : (JSON.parse(body) as Value)
    const verb = method === 'POST' ? 'create' : method === 'PATCH' ? 'patch' : name === undefined ? 'list' : 'get'
    const request: RecordedRequest = {
      ...{ verb, kind: plural, namespace, name: verb === 'create' ? (content as KubeObject).metadata.name : name },
      ...{ body: structuredClone(content), dryRun: query.has('dryRun'), status: 200 },
    }
    this.requests.push(request)
    let reply: ApiReply
    try {
      const type = this.kinds.at(core ?? grouped ?? '', plural)
      request.kind = type.kind
      reply = this.faults.replyTo(request, query.has('continue')) ?? {
        status: 200,
        body: JSON.stringify(
          this.serve(type, request, query, accept?.includes('PartialObjectMetadata') ?? false, content),
        ),
      }
    } catch (error) {
      if (error instanceof Unmodelled) this.unmodelled ??= error
      if (!(error instanceof Rejection)) throw error
      reply = error.reply
    }
    request.status = reply.status
    return reply
  }

  private serve(
    type: ServedKind,
    { verb, namespace, name = '', dryRun }: RecordedRequest,
    query: URLSearchParams,
    metadataOnly: boolean,
    content: Value = null,
  ): object {
    const show = (object: KubeObject): KubeObject =>
      metadataOnly ? { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata: object.metadata } : object
    if (namespace !== undefined && !type.namespaced) throw new Rejection(404, `${type.plural} have no namespace`)
    if (verb === 'list') {
      const { items, token } = this.page(type, namespace, query)
      return { items: items.length > 0 ? items.map(show) : null, metadata: { continue: token } }
    }
    if (namespace === undefined && type.namespaced) throw new Unmodelled(`a ${type.kind} with no namespace`)
    if (verb === 'create') return this.create(type, namespace, content as KubeObject, dryRun)

    const key = keyOf(type, { namespace, name })
    const object = this.stored.get(key)
    if (!object) throw new Rejection(404, `${type.plural} "${name}" not found`)
    if (verb === 'get') return show(atVersion(type, object))
    const result = patched(atVersion(type, object), content)
    if (!dryRun && JSON.stringify(result) !== JSON.stringify(object)) this.store(key, result)
    return show(result)
  }

  private page(
    type: ServedKind,
    namespace: string | undefined,
    query: URLSearchParams,
  ): { items: KubeObject[]; token: string | undefined } {
    const selector = query.get('labelSelector') ?? ''
    const matches = parseSelector(selector)
    if (/[<>]/.test(selector)) throw new Unmodelled('selectors that compare numbers')
    if (!matches) throw new Rejection(400, 'unable to parse the label selector')
    const prefix = keyOf(type, { namespace, name: '' }).slice(0, namespace === undefined ? -1 : undefined)
    const all =
      this.remainders[Number(query.get('continue') ?? -1)] ??
      [...this.stored]
        .filter(([key, { metadata }]) => key.startsWith(prefix) && matches(metadata.labels ?? {}))
        .sort(([left], [right]) => (left < right ? -1 : 1))
        .map(([, object]) => atVersion(type, object))
    const size = Math.min(Number(query.get('limit') ?? Infinity), this.pageSize)
    const token = all.length > size ? String(this.remainders.push(all.slice(size)) - 1) : undefined
    return { items: all.slice(0, size), token }
  }

  private create(type: ServedKind, namespace: string | undefined, object: KubeObject, dryRun: boolean): KubeObject {
    const { name } = object.metadata
    if (!name) throw new Unmodelled('an object with no name')
    if (namespace !== undefined && !this.namespaces.has(namespace)) {
      throw new Rejection(404, `namespaces "${namespace}" not found`)
    }
    const key = keyOf(type, { namespace, name })
    admitted(object).metadata.uid ??= randomUUID()
    if (this.stored.has(key)) throw new Rejection(409, `${type.plural} "${name}" already exists`)
    if (dryRun) return object
    if (type.kind === NAMESPACES.kind) this.namespaces.add(name)
    this.kinds.learnFrom(object)
    return this.store(key, object)
  }

  private store(key: string, object: KubeObject): KubeObject {
    object.metadata.resourceVersion = String(++this.revision)
    this.stored.set(key, object)
    return object
  }
}

function keyOf({ apiVersion, plural }: ServedKind, { namespace = '', name }: ObjectName): string {
  return `${groupOf(apiVersion)}/${plural}/${namespace}/${name}`
}

function atVersion({ apiVersion }: ServedKind, object: KubeObject): KubeObject {
  if (object.apiVersion === apiVersion) return object
  throw new Unmodelled(`conversion from ${object.apiVersion ?? ''} to ${apiVersion}`)
}
