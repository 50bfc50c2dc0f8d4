import { setTimeout as sleep } from 'node:timers/promises'
import pRetry from 'p-retry'
import { ApiError, hasReason } from './api-error.js'

// Six waits that double from 250 ms ride out a restart of about 15 s.
const RETRIES = 6
const FIRST_WAIT_MS = 250
const RETRIES_BEFORE_FIRST_CONTACT = 2
const RETRIES_AFTER_TIMEOUT = 2
const LONGEST_RETRY_AFTER_MS = 60_000
// After this many requests in a row have used up their retries, more retries only add load.
const FAILURES_BEFORE_GIVING_UP = 4

export interface Attempt {
  /** Whether sending it twice does no harm. */
  isRepeatable: boolean
  isWrite: boolean
}

export class Retries {
  private hasMadeContact = false
  private failuresInARow = 0

  /** `pace` scales every wait. Once the signal is aborted, nothing is tried again. */
  constructor(
    private readonly signal: AbortSignal | undefined,
    private readonly pace = 1,
  ) {}

  async run<T>(send: () => Promise<T>, { isRepeatable, isWrite }: Attempt): Promise<T> {
    let mayHaveApplied = false
    let timeouts = 0
    const waitBeforeRetry = async (error: ApiError, attempt: number): Promise<boolean> => {
      const isUnclear = hasReason(error, 'unreachable', 'timeout', 'unavailable')
      if (error.status !== undefined) this.hasMadeContact = true
      if (error.reason === 'timeout') timeouts++
      const isWorthIt =
        (error.reason === 'throttled' || (isUnclear && isRepeatable)) &&
        attempt <= (this.hasMadeContact ? RETRIES : RETRIES_BEFORE_FIRST_CONTACT) &&
        timeouts <= RETRIES_AFTER_TIMEOUT &&
        this.failuresInARow < FAILURES_BEFORE_GIVING_UP &&
        (error.retryAfterMs ?? 0) <= LONGEST_RETRY_AFTER_MS
      error.mayHaveApplied = mayHaveApplied ||= isWrite && isUnclear
      if (!isWorthIt) return false
      const wait = Math.max(error.retryAfterMs ?? 0, FIRST_WAIT_MS * 2 ** (attempt - 1)) * (1 + Math.random() / 10)
      return sleep(wait * this.pace, true, { signal: this.signal }).catch(() => false)
    }
    try {
      const result = await pRetry(send, {
        retries: RETRIES + 1,
        minTimeout: 0,
        shouldRetry: ({ error, attemptNumber }) => error instanceof ApiError && waitBeforeRetry(error, attemptNumber),
      })
      this.hasMadeContact = true
      this.failuresInARow = 0
      return result
    } catch (error) {
      if (hasReason(error, 'unreachable', 'timeout', 'unavailable', 'throttled')) this.failuresInARow++
      throw error
    }
  }
}
