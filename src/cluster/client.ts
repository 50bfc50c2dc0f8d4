import pThrottle from 'p-throttle'
import { Refusal } from '../errors-and-logs/refusal.js'
import { ApiError, errorFor, hasReason } from './api-error.js'
import { type Page, paginate } from './paging.js'
import { Retries } from './retries.js'
import type { ApiReply, ApiRequest, Transport } from './transport.js'
import type {
  Cluster,
  JsonPatchOperation,
  KubeObject,
  ListOptions,
  ObjectName,
  ReadOptions,
  ResourceType,
} from './types.js'

export const FIELD_MANAGER = 'specshift'

// An aggregated API that cannot send metadata alone sends the whole object.
const metadataOnly = (as: string): string => `application/json;as=${as};g=meta.k8s.io;v=v1,application/json`

const LEADING_TOKEN = /^\{[^{]*"metadata":\{[^{}]*"continue":"([\w=-]+)"/

export interface ClientOptions {
  /** Every write is sent with `dryRun=All`. */
  dryRun: boolean
  /** Requests a second. No limit where absent. */
  qps?: number | undefined
  /** Ends lists and retries. A write in hand is left to finish. */
  signal?: AbortSignal | undefined
  retryPace?: number
}

interface RawList {
  items?: KubeObject[] | null
  metadata?: { continue?: string }
}

export class ApiClient implements Cluster {
  private readonly retries: Retries
  private readonly send: (request: ApiRequest) => Promise<ApiReply>

  constructor(
    readonly transport: Transport,
    private readonly options: ClientOptions,
  ) {
    this.retries = new Retries(options.signal, options.retryPace)
    const send = (request: ApiRequest): Promise<ApiReply> => transport.send(request)
    this.send = options.qps ? pThrottle({ limit: 1, interval: 1000 / options.qps, strict: true })(send) : send
  }

  async get(type: ResourceType, name: ObjectName, options?: ReadOptions): Promise<KubeObject | undefined> {
    try {
      return (await this.request({ method: 'GET', path: pathOf(type, name), accept: acceptFor(options) }))
        .value as KubeObject
    } catch (error) {
      if (hasReason(error, 'not-found')) return undefined
      throw error
    }
  }

  list(type: ResourceType, options: ListOptions = {}): AsyncIterable<KubeObject> {
    const path = pathOf(type, { namespace: options.namespace })
    const accept = options.metadataOnly ? metadataOnly('PartialObjectMetadataList') : undefined
    return paginate(async ({ limit, token, maxBytes, signal, onToken }): Promise<Page> => {
      const query = new URLSearchParams({ limit: String(limit) })
      if (token) query.set('continue', token)
      if (options.labelSelector) query.set('labelSelector', options.labelSelector)
      const { value, bytes } = await this.request({
        method: 'GET',
        path: `${path}?${query.toString()}`,
        accept,
        maxBytes,
        signal,
        onHead: (text) => LEADING_TOKEN.exec(text)?.slice(1).forEach(onToken),
      })
      const { items, metadata } = value as RawList
      // Anything else would pass for an empty cluster, and the work would be recorded as done.
      if (items === undefined)
        throw new ApiError('other', `${this.transport.server} did not answer with a list. Check the server address.`)
      return { items: items ?? [], token: metadata?.continue, bytes }
    }, this.options.signal)
  }

  async create(type: ResourceType, object: KubeObject): Promise<KubeObject> {
    const path = pathOf(type, { namespace: object.metadata.namespace }) + this.writeQuery()
    const body = JSON.stringify({ apiVersion: type.apiVersion, kind: type.kind, ...object })
    const request: ApiRequest = { method: 'POST', path, contentType: 'application/json', body }
    return (await this.request(request, Boolean(object.metadata.name))).value as KubeObject
  }

  async patch(
    type: ResourceType,
    name: ObjectName,
    patch: JsonPatchOperation[] | Record<string, unknown>,
    options?: ReadOptions,
  ): Promise<KubeObject> {
    const request: ApiRequest = {
      method: 'PATCH',
      path: pathOf(type, name) + this.writeQuery(),
      contentType: Array.isArray(patch) ? 'application/json-patch+json' : 'application/merge-patch+json',
      accept: acceptFor(options),
      body: JSON.stringify(patch),
    }
    // Sent twice, a JSON patch with no guard could append twice.
    const isRepeatable = !Array.isArray(patch) || patch.some(({ path }) => path === '/metadata/resourceVersion')
    return (await this.request(request, isRepeatable)).value as KubeObject
  }

  /** Reads a path that is no object, such as a discovery document. */
  async read(path: string, { retry = true } = {}): Promise<unknown> {
    return (await this.request({ method: 'GET', path }, retry)).value
  }

  private writeQuery(): string {
    return `?fieldManager=${FIELD_MANAGER}${this.options.dryRun ? '&dryRun=All' : ''}`
  }

  private request(request: ApiRequest, isRepeatable = true): Promise<{ value: unknown; bytes: number }> {
    const attempt = async (): Promise<{ value: unknown; bytes: number }> => {
      if (request.signal?.aborted) throw new Refusal('Interrupted.', 'interrupted')
      const reply = await this.send(request)
      if (reply.status < 200 || reply.status > 299) throw errorFor(reply)
      try {
        return { value: JSON.parse(reply.body), bytes: reply.body.length }
      } catch {
        throw new ApiError(
          'unreachable',
          `The reply from ${this.transport.server} is cut off or is not JSON. Check the server address.`,
        )
      }
    }
    return this.retries.run(attempt, { isRepeatable, isWrite: request.method !== 'GET' })
  }
}

function acceptFor(options: ReadOptions | undefined): string | undefined {
  return options?.metadataOnly ? metadataOnly('PartialObjectMetadata') : undefined
}

function pathOf({ apiVersion, plural }: ResourceType, { namespace, name }: Partial<ObjectName>): string {
  const segments = [...(namespace ? ['namespaces', namespace] : []), plural, ...(name === undefined ? [] : [name])]
  const stray = segments.find((segment) => ['', '.', '..'].includes(segment) || segment.includes('/'))
  if (stray !== undefined) throw new Refusal(`"${stray}" is not a valid Kubernetes name.`, 'bad-option')
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}/${segments.map(encodeURIComponent).join('/')}`
}

/** Makes a JSON patch fail with a conflict if the object has changed since it was read. */
export function unchangedSince({ metadata }: KubeObject): JsonPatchOperation {
  return { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion }
}
