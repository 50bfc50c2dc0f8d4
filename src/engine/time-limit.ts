import { Refusal } from '../errors-and-logs/refusal.js'

export const DEFAULT_STEP_TIMEOUT_MS = 30 * 60_000
// Time for a function to finish the object in hand, well within the 30 s that Kubernetes gives a pod.
const GRACE_MS = 10_000

export interface TimeLimit {
  stepTimeoutMs?: number | undefined
  signal: AbortSignal
}

/** Gives up on a function that runs too long, or that goes on after an interruption. It cannot be stopped, only left. */
export async function withinTimeLimit<T>(
  { stepTimeoutMs = DEFAULT_STEP_TIMEOUT_MS, signal }: TimeLimit,
  run: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  const stop = new AbortController()
  const timers: NodeJS.Timeout[] = []
  let giveUp: (refusal: Refusal) => void = () => undefined
  const givenUp = new Promise<never>((_, reject) => (giveUp = reject))
  const giveUpAfter = (milliseconds: number, refusal: () => Refusal): void => {
    timers.push(
      setTimeout(() => {
        giveUp(refusal())
        stop.abort()
      }, milliseconds),
    )
  }
  const interrupt = (): void => {
    stop.abort()
    giveUpAfter(
      GRACE_MS,
      () => new Refusal('The run was interrupted, and the function did not stop. Run again.', 'interrupted'),
    )
  }

  giveUpAfter(
    stepTimeoutMs,
    () =>
      new Refusal(
        `It did not finish within ${stepTimeoutMs / 1000} s. Find what it waits for, or raise --step-timeout.`,
        'timeout',
      ),
  )
  if (signal.aborted) interrupt()
  signal.addEventListener('abort', interrupt)
  try {
    return await Promise.race([givenUp, run(stop.signal)])
  } finally {
    signal.removeEventListener('abort', interrupt)
    timers.forEach(clearTimeout)
  }
}
