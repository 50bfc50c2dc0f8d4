import type { KubeObject } from '../cluster/types.js'
import { causeOf, type Deployed, syncModeOf } from './argocd/cause.js'
import { diagnoseLastApplied, type Finding } from './diagnose.js'
import { ARGO_CD_MANAGER } from './ownership.js'

/** What the last-applied annotation is to this object, by its managers and by what its Applications do now. */
export function findingFor(deployed: Deployed): Finding {
  const finding = diagnoseLastApplied(deployed.metadata)
  const mode = syncModeOf(deployed)
  if (mode === undefined) return finding
  const writer = finding.writer === 'unknown' ? ARGO_CD_MANAGER : finding.writer
  const cause = causeOf(deployed)
  if (cause === 'migration') return { diagnosis: 'argocd-migration', writer }
  if (cause === 'manifest' || cause === 'other-limit') return { diagnosis: 'too-large', writer }
  return { diagnosis: mode === 'client-side' || mode === 'pinned' ? 'client-side' : 'leftover', writer }
}

/** Of a whole object: whether a copy of it would be over the threshold. */
export function isLarge(object: KubeObject, threshold: number): boolean {
  const content = { ...object, metadata: { ...object.metadata, managedFields: undefined } }
  return Buffer.byteLength(JSON.stringify(content)) > threshold
}
