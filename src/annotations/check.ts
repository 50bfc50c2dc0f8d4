import { isBuiltInNamespaced } from '../cluster/scopes.js'
import { CRDS, groupOf } from '../cluster/types.js'
import { childOf, type Value, valueAt } from '../yaml/value.js'
import { asksForServerSide } from './argocd.js'
import { isManifest, type Located } from './manifests.js'
import { ANNOTATION_LIMIT, annotationBytes } from './measure.js'
import type { ObjectReport } from './object-report.js'
import { ownAnnotations, predictAnnotationBytes } from './predict.js'

const NEAR_THE_LIMIT = ANNOTATION_LIMIT * 0.8

export interface CheckedObject extends Omit<ObjectReport, 'diagnosis'> {
  file: string
  line: number
  diagnosis: 'fits' | 'near-limit' | 'too-long' | 'server-side'
}

export interface CheckReport {
  objects: CheckedObject[]
  /** Documents that are no manifest. */
  skipped: { file: string; line: number }[]
}

const textOf = (value: Value | undefined): string => (typeof value === 'string' ? value : '')

export async function check(documents: AsyncIterable<Located>, defaultNamespace: string): Promise<CheckReport> {
  const skipped: CheckReport['skipped'] = []
  const customScopes = new Map<string, boolean>()
  // A CRD later in the input may yet tell a kind's scope, so objects are settled last.
  const pending: (() => CheckedObject)[] = []

  for await (const { file, line, value } of documents) {
    if (!isManifest(value)) {
      skipped.push({ file, line })
      continue
    }
    if (value.kind === CRDS.kind) {
      const type = `${textOf(valueAt(value, ['spec', 'group']))}/${textOf(valueAt(value, ['spec', 'names', 'kind']))}`
      customScopes.set(type, valueAt(value, ['spec', 'scope']) !== 'Cluster')
    }
    const { apiVersion, kind } = value
    const name = textOf(childOf(value.metadata, 'name'))
    const givenNamespace = textOf(childOf(value.metadata, 'namespace'))
    const namespace = givenNamespace || defaultNamespace
    const withoutNamespace = predictAnnotationBytes(value, undefined)
    const annotations = ownAnnotations(value)
    const fitsServerSide = annotationBytes({ annotations }) <= ANNOTATION_LIMIT
    const isServerSide = fitsServerSide && asksForServerSide(annotations)

    pending.push(() => {
      const known = isBuiltInNamespaced(apiVersion, kind) ?? customScopes.get(`${groupOf(apiVersion)}/${kind}`)
      const isNamespaced = known ?? true
      const bytes =
        withoutNamespace + (isNamespaced ? Buffer.byteLength(`,"namespace":${JSON.stringify(namespace)}`) : 0)
      const diagnosis = isServerSide
        ? 'server-side'
        : bytes > ANNOTATION_LIMIT
          ? 'too-long'
          : bytes > NEAR_THE_LIMIT
            ? 'near-limit'
            : 'fits'
      return {
        ...{
          kind,
          namespace: isNamespaced ? namespace : null,
          name,
          annotationBytes: bytes,
          headroomBytes: ANNOTATION_LIMIT - bytes,
        },
        ...{ diagnosis, file, line },
        ...(known === undefined && !givenNamespace && { note: 'Taken to be namespaced: its CRD is not in the input.' }),
        ...(!fitsServerSide && {
          note: 'Its own annotations are over the limit, which server-side apply does not cure. Shorten them.',
        }),
      }
    })
  }
  return { objects: pending.map((settle) => settle()), skipped }
}
