import { expect, test } from '@jest/globals'
import { git } from '../../support/cli.js'
import { fileWith, folderWith } from '../../support/folders.js'
import { describeCluster } from '../../support/needs.js'
import { newNamespace } from '../../support/objects.js'
import { bareRepo, startOperator } from '../../support/remote.js'
import { application, ARGO, FLUX, helmRelease, registryOf, STAMP } from './repos.js'

const releases = (key: string) => ({
  'apps/a.yaml': application(`values: |\n  ${key}: 1 # kept\n`),
  'clusters/a.yaml': `kind: Namespace\n---\n${helmRelease(`values:\n  ${key}: 2\n`)}`,
})

describeCluster(
  'the operator on a GitOps repo',
  (plane) => {
    test('it pushes nothing while a Go template is matched, and then one commit for all documents', async () => {
      const remote = await bareRepo(folderWith({ ...STAMP, ...releases('old'), 'apps/b.yaml': 'a: {{ .b }}\n' }))
      const running = startOperator([
        ...['operator', '--git-url', remote.url, '--changes', fileWith(registryOf([FLUX, ARGO]))],
        ...['--kubeconfig', plane.kubeconfig, '--state-namespace', await newNamespace(plane)],
      ])

      await running.passes('error')
      expect([await remote.subjects(), running.log()]).toEqual([
        ['Values'],
        expect.stringMatching(/Go template.*b.yaml/),
      ])
      await remote.push({ 'apps/b.yaml': 'a: b\n' }, 'Render it')
      await running.passes('done')

      expect(await remote.subjects()).toEqual(['Migrate values from specVersion 1 to 2', 'Render it', 'Values'])
      for (const [path, text] of Object.entries(releases('new')))
        expect(`${await git(remote.url, 'show', `main:${path}`)}\n`).toBe(text)
    })
  },
  { long: true },
)
