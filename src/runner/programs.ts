import { execa } from 'execa'
import { Refusal } from '../errors-and-logs/refusal.js'
import type { ClusterOptions } from './options.js'

const PROBES = { git: ['--version'], helm: ['version'], helmfile: ['--version'] }

/** Names every program that is missing, before any work starts. */
export async function requirePrograms(names: (keyof typeof PROBES)[], env: ClusterOptions['env']): Promise<void> {
  const results = await Promise.all(names.map((name) => execa(name, PROBES[name], { env, reject: false })))
  const missing = names.filter((_, index) => results[index]?.failed)
  if (missing.length === 0) return
  const pronoun = missing.length > 1 ? 'them' : 'it'
  throw new Refusal(
    `Cannot run ${missing.join(' or ')}. Install ${pronoun}, and put ${pronoun} on PATH.`,
    'missing-program',
  )
}
