import words from 'lodash/words.js'
import type { Logger } from '../errors-and-logs/logger.js'
import { childOf, entriesOf, isCollection, isMap, type Key, setChild, type Value } from '../yaml/value.js'

export const MASK = '***'

const SECRET_WORD = /^(passwords?|passwd|passphrase|tokens?|keys?|credentials?)$/i
const SECRET_ENDING = /(password|passwd|token|key|secret)$/i
const CREDENTIAL = /(password|passwd|passphrase|token|(api|access|secret|private)key|clientsecret)$/i
const ENVELOPE: Key[] = ['apiVersion', 'kind', 'metadata', 'name']
const URL_WITH_PASSWORD = /:\/\/[^/\s:@]*:[^/\s@]+@/
// Shorter secrets turn up inside other text by chance.
const SHORTEST_SEARCHED = 8

function namesSecret(key: Key): boolean {
  return typeof key === 'string' && (SECRET_ENDING.test(key) || words(key).some((word) => SECRET_WORD.test(word)))
}

/** Narrower than what is masked: the value itself is a credential, and not the name of a Secret or of a key in one. */
export function namesCredential(key: Key): boolean {
  return typeof key === 'string' && CREDENTIAL.test(key.replace(/[-_]/g, ''))
}

/** Whether everything at this key is to be masked. That includes the `value` beside `name: DB_PASSWORD`. */
export function isSecretSlot(parent: Value, key: Key): boolean {
  return (
    namesSecret(key) ||
    (key === 'value' && isMap(parent) && typeof parent.name === 'string' && namesSecret(parent.name))
  )
}

/** The keys that say what a file is, in one that keeps its values under `spec`. */
export function isEnvelope(document: Value, key: Key): boolean {
  return ENVELOPE.includes(key) && childOf(document, 'spec') !== undefined
}

export function isEncrypted(text: string): boolean {
  return text.startsWith('ENC[AES256_GCM,')
}

export function looksSecret(value: Value): boolean {
  return typeof value === 'string' && (URL_WITH_PASSWORD.test(value) || value.includes('PRIVATE KEY-----'))
}

/** A copy for printing. With `all`, every scalar is masked. */
export function masked(value: Value, all = false): Value {
  if (!isCollection(value)) return all || looksSecret(value) ? MASK : value
  const result = Array.isArray(value) ? [] : {}
  for (const [key, child] of entriesOf(value)) {
    const isSwitch = typeof child === 'boolean' || child === null
    setChild(result, key, masked(child, all || (!isSwitch && isSecretSlot(value, key))))
  }
  return result
}

/** Secret values that have been handed out, so that they are known again wherever they turn up. */
export class KnownSecrets {
  private readonly exact = new Set<Value>()
  /** By their first characters, so that a search does not grow with their number. */
  private readonly searched = new Map<string, string[]>()

  add(value: Value | undefined): void {
    if (isCollection(value)) for (const child of Object.values(value)) this.add(child)
    else if (value !== undefined && isTelling(value) && !this.exact.has(value)) {
      this.exact.add(value)
      // Another program's output arrives line by line.
      if (typeof value === 'string' && value.includes('\n'))
        this.add(value.split(/\s*\n\s*/).filter(({ length }) => length >= SHORTEST_SEARCHED))
      if (typeof value !== 'string' || value.length < SHORTEST_SEARCHED) return
      const start = value.slice(0, SHORTEST_SEARCHED)
      this.searched.set(start, this.searched.get(start) ?? [])
      this.searched.get(start)?.push(value)
    }
  }

  /** Adds what stands under keys that name a secret. `path` leads to the value. */
  addNamed(value: Value | undefined, path: readonly Key[] = []): void {
    if (value === undefined) return
    if (path.some(namesSecret) || looksSecret(value)) this.add(value)
    for (const [key, child] of isCollection(value) ? entriesOf(value) : []) {
      if (isSecretSlot(value, key) || looksSecret(child)) this.add(child)
      else this.addNamed(child)
    }
  }

  readonly foundIn = (value: Value): boolean => {
    if (this.exact.size === 0) return false
    if (isCollection(value)) return Object.values(value).some(this.foundIn)
    return this.exact.has(value) || (typeof value === 'string' && this.redact(value) !== value)
  }

  redact(text: string): string {
    let redacted = text
    for (let at = 0; at + SHORTEST_SEARCHED <= text.length; at++) {
      const secret = this.searched
        .get(text.slice(at, at + SHORTEST_SEARCHED))
        ?.find((known) => text.startsWith(known, at))
      if (secret) redacted = redacted.replaceAll(secret, MASK)
    }
    return redacted
  }
}

export function maskedLogger(logger: Logger, secrets: KnownSecrets): Logger {
  // A function written in JavaScript may log anything.
  const mask = (message: unknown): string => secrets.redact(String(message))
  return {
    info: (message) => logger.info(mask(message)),
    warn: (message) => logger.warn(mask(message)),
    progress: (message) => logger.progress?.(mask(message)),
  }
}

/** `true`, `''` or a small number says nothing of where it came from. */
function isTelling(value: Exclude<Value, object>): boolean {
  return typeof value === 'string'
    ? value !== ''
    : typeof value === 'bigint' || (typeof value === 'number' && value > 999)
}
