import clamp from 'lodash/clamp.js'
import { hasReason } from './api-error.js'
import type { KubeObject } from './types.js'

// The server pages by count and memory goes by bytes, so the count follows the size of the objects seen.
const FIRST_PAGE_ITEMS = 100
const MAX_PAGE_ITEMS = 500
const AIMED_PAGE_BYTES = 4 * 1024 * 1024
const MAX_PAGE_BYTES = 16 * 1024 * 1024
const MAX_EXPIRIES_IN_A_ROW = 5

export interface PageRequest {
  limit: number
  token: string | undefined
  maxBytes: number | undefined
  signal: AbortSignal
}

export interface Page {
  items: KubeObject[]
  token: string | undefined
  bytes: number
}

/** Yields each object once, and fetches the next page while the caller works on this one. */
export async function* paginate(
  fetchPage: (request: PageRequest) => Promise<Page>,
  outer?: AbortSignal,
): AsyncGenerator<KubeObject> {
  const abandoned = new AbortController()
  const abandon = (): void => abandoned.abort()
  if (outer?.aborted) abandon()
  outer?.addEventListener('abort', abandon)
  let limit = FIRST_PAGE_ITEMS
  let lastKey = ''
  let skipThrough = ''
  let expiries = 0

  const fetchFrom = async (token: string | undefined): Promise<Page> => {
    try {
      const page = await fetchPage({
        limit,
        token,
        maxBytes: limit > 1 ? MAX_PAGE_BYTES : undefined,
        signal: abandoned.signal,
      })
      if (page.items.length > 0)
        limit = clamp(Math.floor((AIMED_PAGE_BYTES * page.items.length) / page.bytes), 1, MAX_PAGE_ITEMS)
      page.items = page.items.filter((item) => skipThrough === '' || keyOf(item) > skipThrough)
      const last = page.items.at(-1)
      if (last) [lastKey, expiries] = [keyOf(last), 0]
      return page
    } catch (error) {
      if (hasReason(error, 'too-large')) {
        limit = Math.ceil(limit / 8)
        return fetchFrom(token)
      }
      if (!hasReason(error, 'expired') || ++expiries > MAX_EXPIRIES_IN_A_ROW) throw error
      // With no fresh token the list starts again. It is sorted by key, so one key tells what was already seen.
      skipThrough = lastKey
      return fetchFrom(error.continueToken || undefined)
    }
  }

  try {
    for (let next: Promise<Page> | undefined = fetchFrom(undefined); next;) {
      const { items, token }: Page = await next
      next = token ? fetchFrom(token) : undefined
      // Awaited on the next turn, or never if the caller stops.
      next?.catch(() => undefined)
      // Handed over rather than kept, so that each can be freed as soon as the caller is done with it.
      items.reverse()
      for (let item = items.pop(); item; item = items.pop()) yield item
    }
  } finally {
    outer?.removeEventListener('abort', abandon)
    abandon()
  }
}

function keyOf({ metadata }: KubeObject): string {
  return `${metadata.namespace ?? ''}/${metadata.name}`
}
