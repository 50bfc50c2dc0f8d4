import { expect } from '@jest/globals'
import type { ControlPlane } from './control-plane.js'
import { eventually } from './eventually.js'

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'
export const CONTENT = 'annotation-content-'
export const CRD_PATH = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions'

export const filler = (bytes: number) => CONTENT.repeat(Math.ceil(bytes / CONTENT.length)).slice(0, bytes)

export function configMap(namespace: string, name: string, data: object = {}, annotations?: Record<string, string>) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name, annotations }, data }
}

/** A manifest whose client-side apply leaves an oversized annotation. */
export const large = (namespace: string, name: string, data: object = {}) =>
  configMap(namespace, name, { bulk: filler(110_000), ...data })

export function crd(plural: string, { group = 'example.com', kind = `K${plural}`, annotations = {}, bytes = 0 } = {}) {
  const openAPIV3Schema = { type: 'object', description: filler(bytes), 'x-kubernetes-preserve-unknown-fields': true }
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, annotations },
    spec: {
      ...{ group, scope: 'Namespaced', names: { plural, kind } },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  }
}

export const configMapPath = (namespace: string, name = '') =>
  `/api/v1/namespaces/${namespace}/configmaps${name && `/${name}`}`

let namespaces = 0
export async function newNamespace(plane: ControlPlane, name = `space-${++namespaces}`): Promise<string> {
  await plane.request('POST', '/api/v1/namespaces', { metadata: { name } })
  return name
}

/** Stores the annotation as kubectl would, without its cost. */
export function plant(plane: ControlPlane, namespace: string, name: string, annotation = filler(110_000), extra = {}) {
  const object = { ...configMap(namespace, name, { key: 'value' }, { [LAST_APPLIED]: annotation }), ...extra }
  return plane.request('POST', `${configMapPath(namespace)}?fieldManager=kubectl-client-side-apply`, object)
}

export async function annotationOf(plane: ControlPlane, path: string): Promise<string | undefined> {
  return (await plane.request('GET', path)).metadata.annotations?.[LAST_APPLIED]
}

/** The annotation is gone, and all else is as it was, ownership included. */
export async function expectSwept(plane: ControlPlane, before: any) {
  const after = await plane.request('GET', configMapPath(before.metadata.namespace, before.metadata.name))
  const owned = (object: any) =>
    object.metadata.managedFields.map((entry: any) => [entry.manager, entry.fieldsV1['f:data']])
  expect(after.metadata.annotations?.[LAST_APPLIED]).toBeUndefined()
  expect([after.metadata.uid, after.data, owned(after)]).toEqual([before.metadata.uid, before.data, owned(before)])
  expect(after.metadata.managedFields[0].fieldsV1['f:metadata']['f:annotations'][`f:${LAST_APPLIED}`]).toEqual({})
  expect(JSON.stringify(after.metadata.managedFields)).not.toContain('specshift')
}

/** Denies updates of ConfigMaps with the label `locked`, until the returned function is called. */
export async function denyLocked(plane: ControlPlane, probe: string) {
  const apiVersion = `admissionregistration.k8s.io/${Number((await plane.request('GET', '/version')).minor) < 30 ? 'v1beta1' : 'v1'}`
  const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['configmaps'] }
  const policy = {
    matchConstraints: { resourceRules: [rule], objectSelector: { matchLabels: { locked: 'true' } } },
    validations: [{ expression: 'false', message: 'locked by policy' }],
  }
  const binding = { policyName: 'locked', validationActions: ['Deny'] }
  const items = [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata: { name: 'locked' }, spec: policy },
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata: { name: 'locked' }, spec: binding },
  ]
  const tryWrite = () =>
    plane.request('PATCH', `${probe}?dryRun=All`, { data: { probe: '' } }, 'application/merge-patch+json')
  await plane.kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'List', items })
  await eventually(() => expect(tryWrite()).rejects.toThrow('locked by policy'))
  return async () => {
    await plane.kubectl(['delete', '-f', '-'], { apiVersion: 'v1', kind: 'List', items })
    await eventually(tryWrite)
  }
}

/** The token of a new ServiceAccount with these cluster-wide rules. */
export async function tokenWith(plane: ControlPlane, name: string, rules: object[]): Promise<string> {
  const apiVersion = 'rbac.authorization.k8s.io/v1'
  const subjects = [{ kind: 'ServiceAccount', name, namespace: 'default' }]
  const items = [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: 'default' } },
    { apiVersion, kind: 'ClusterRole', metadata: { name }, rules },
    {
      apiVersion,
      kind: 'ClusterRoleBinding',
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
      subjects,
    },
  ]
  await plane.kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'List', items })
  return (await plane.kubectl(['create', 'token', name])).stdout
}
