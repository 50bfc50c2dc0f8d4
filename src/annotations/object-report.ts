import type { ObjectMeta } from '../cluster/types.js'
import { ANNOTATION_LIMIT, annotationBytes } from './measure.js'

export type Outcome =
  'stripped' | 'would-strip' | 'outlined' | 'would-outline' | 'restored' | 'patched' | 'gone' | 'skipped' | 'failed'
export type Diagnosis =
  'leftover' | 'client-side' | 'argocd-migration' | 'other-key' | 'too-large' | 'needs-hand-over' | 'fine'

export interface ObjectReport {
  kind: string
  /** Null for a cluster-scoped object. */
  namespace: string | null
  name: string
  /** All annotations together, as the object was found. */
  annotationBytes: number
  headroomBytes: number
  diagnosis?: Diagnosis
  /** The field manager that applies the object. */
  writer?: string
  outcome?: Outcome
  freedBytes?: number
  /** The fields that went, or would go, to another manager. */
  handedOver?: string[]
  /** That manager. */
  heir?: string
  /** Why it was skipped, or what else there is to know. */
  note?: string
  error?: string
}

export function reportOn(kind: string, metadata: ObjectMeta): ObjectReport {
  const bytes = annotationBytes(metadata)
  return {
    kind,
    namespace: metadata.namespace ?? null,
    name: metadata.name,
    annotationBytes: bytes,
    headroomBytes: ANNOTATION_LIMIT - bytes,
  }
}

export function byHeadroom(left: ObjectReport, right: ObjectReport): number {
  const key = ({ kind, namespace, name }: ObjectReport): string => `${kind}/${namespace ?? ''}/${name}`
  return left.headroomBytes - right.headroomBytes || (key(left) < key(right) ? -1 : 1)
}

const QUOTED_LENGTH = 20
/** The server's own words for a write that it refuses, which name the kind and the user as a manifest might. */
const STOCK_WORDS =
  /^[\w.-]+ "[^"]*" is (?:forbidden|invalid): (?:User "[^"]*" cannot \w+ resource "[^"]*" in API group "[^"]*")?/

/** A server's message, cut where it starts to quote the object, as an admission policy's may. */
export function withoutContent(message: string, { name, namespace = '', annotations = {} }: ObjectMeta): string {
  let end = message.search(/\{\\*"|map\[|$/)
  const values = Object.values(annotations)
  // The annotation holds the object's name too, which is no secret.
  const blanked = [name, namespace].reduce(
    (text, word) => (word ? text.replaceAll(word, '\0'.repeat(word.length)) : text),
    message,
  )
  for (let at = STOCK_WORDS.exec(message)?.[0].length ?? 0; at < end && at + QUOTED_LENGTH <= blanked.length; at++) {
    if (values.some((value) => value.includes(blanked.slice(at, at + QUOTED_LENGTH)))) end = at
  }
  return end === message.length ? message : `${message.slice(0, end)}[object content withheld]`
}
