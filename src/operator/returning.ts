import { diagnoseLastApplied } from '../annotations/diagnose.js'
import type { KubeObject } from '../cluster/types.js'
import type { ObjectResult } from '../engine/functions.js'

// Once may be a last client-side apply on the way to server-side. Twice is a writer that still wants it.
const STRIPS_BEFORE_YIELDING = 2

/** Remembers what this process has stripped, so that it does not fight a writer that keeps putting it back. */
export class ReturningAnnotations {
  private readonly strips = new Map<string, number>()

  note(objects: ObjectResult[]): void {
    for (const object of objects) {
      if (object.outcome === 'stripped' && object.freedBytes) this.strips.set(keyOf(object), this.stripsOf(object) + 1)
    }
  }

  hasYielded(object: ObjectResult): boolean {
    return object.outcome === 'skipped' && this.stripsOf(object) >= STRIPS_BEFORE_YIELDING
  }

  readonly reasonToKeep = ({ metadata }: KubeObject): string | undefined => {
    const { diagnosis, writer } = diagnoseLastApplied(metadata)
    if (this.stripsOf(metadata) < STRIPS_BEFORE_YIELDING || diagnosis === 'leftover') return undefined
    return `Its annotation keeps coming back, written by ${writer}, and is left in place. "specshift scan" gives the remedy.`
  }

  private stripsOf(object: Pick<ObjectResult, 'namespace' | 'name'>): number {
    return this.strips.get(keyOf(object)) ?? 0
  }
}

// The sweep covers one namespaced kind and one that is not, so the name alone tells them apart.
function keyOf({ namespace, name }: Pick<ObjectResult, 'namespace' | 'name'>): string {
  return `${namespace ?? ''}/${name}`
}
