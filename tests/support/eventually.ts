import { setTimeout as sleep } from 'node:timers/promises'

/** Repeats the check until it holds. p-retry cannot: it rejects errors from outside jest's sandbox. */
export async function eventually<T>(check: () => T | Promise<T>, isHopeless = () => false): Promise<T> {
  for (const deadline = Date.now() + 60_000; ; await sleep(100)) {
    try {
      return await check()
    } catch (error) {
      if (Date.now() > deadline || isHopeless()) throw error
    }
  }
}
