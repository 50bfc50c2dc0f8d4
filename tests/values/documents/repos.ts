import { createHarness, type RunOptions, type Scenario } from '../../../src/testing/index.js'

export const STAMP = { 'specshift.yaml': 'specVersion: 1\n' }

export const BASE = { path: 'proxy', files: ['base.yaml'] }
export const FLUX = {
  path: 'proxy',
  files: ['clusters/**/*.yaml'],
  select: { kind: 'HelmRelease', 'spec.chart.spec.chart': 'proxy' },
  root: 'spec.values',
}
export const ARGO = {
  path: 'proxy',
  files: ['apps/*.yaml'],
  within: 'spec.sources[]',
  select: { chart: 'proxy' },
  root: 'helm.values',
}
export const RENAME = { relocations: [{ 'proxy.old': 'proxy.new' }] }

export function registryOf(documents: object[], ...versions: object[]): string {
  const changes = (versions.length > 0 ? versions : [RENAME]).map((fields, index) => ({
    version: index + 2,
    ...fields,
  }))
  return JSON.stringify({ layout: { versionFile: 'specshift.yaml', versionPath: 'specVersion', documents }, changes })
}

export function migrated(
  registry: string,
  files: Scenario['files'],
  more: Partial<Scenario> = {},
  options?: RunOptions,
) {
  return createHarness({ registry, files: { ...STAMP, ...files }, ...more }).run(options)
}

export const indented = (text: string, columns: number) => text.replace(/^(?=.)/gm, ' '.repeat(columns))

/** `spec` is the rest of the release's spec. */
export function helmRelease(spec: string, chart = 'proxy'): string {
  return `kind: HelmRelease\nspec:\n  chart:\n    spec:\n      chart: ${chart}\n      version: 1.0.0\n${indented(spec, 2)}`
}

/** `helm` is what stands under that key of the one source. */
export function application(helm: string): string {
  return `kind: Application\nspec:\n  sources:\n    - chart: proxy\n      helm:\n${indented(helm, 8)}`
}
