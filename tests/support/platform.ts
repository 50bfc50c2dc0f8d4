import { join } from 'node:path'
import type { ControlPlane } from './control-plane.js'
import { folderWith } from './folders.js'

/** A helmfile of these releases. Each is one ConfigMap. The chart `./fragile` fails while the file `broken` exists. */
export function platformWith(releases: Record<string, unknown>[]) {
  const folder = folderWith({
    'helmfile.yaml': `releases: ${JSON.stringify(releases.map((release) => ({ chart: './healthy', ...release })))}\n`,
    ...chart('healthy', ''),
    ...chart('fragile', '{{ if .Files.Glob "broken" }}{{ fail "It is broken." }}{{ end }}\n'),
  })
  return { helmfile: join(folder, 'helmfile.yaml'), broken: join(folder, 'fragile/broken') }
}

function chart(name: string, guard: string) {
  return {
    [`${name}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    [`${name}/templates/a.yaml`]: `${guard}apiVersion: v1\nkind: ConfigMap\nmetadata: { name: {{ .Release.Name }} }\n`,
  }
}

/** How many revisions Helm has of a release. */
export async function revisionsOf(plane: ControlPlane, namespace: string, name: string): Promise<number> {
  return (await plane.request('GET', `/api/v1/namespaces/${namespace}/secrets?labelSelector=name=${name}`)).items.length
}
