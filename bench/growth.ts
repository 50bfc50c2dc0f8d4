import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { installArgoCdKinds } from '../tests/support/argocd/argocd.js'
import { application, CONFIG_MAPS, inParallel, LAST_APPLIED, nameOf, upTo, withCluster } from './clusters.js'
import { type Measurement, printTable, runOnce, specshift } from './measure.js'

const HEAD = ['Job', 'Size', 'Seconds', 'Peak MB', 'Ten times the size: seconds', 'Peak MB', 'Time ratio']

function rowOf(job: string, size: number, [small, large]: Measurement[]) {
  const figures = [small, large].flatMap(({ seconds, megabytes }) => [seconds.toFixed(2), megabytes.toFixed(0)])
  return [job, size, ...figures, (large.seconds / small.seconds).toFixed(1)]
}

/** Each job runs once at its usual size, and once at ten times that. Linear growth is a ratio of 10 at most. */
export function benchGrowth() {
  return withCluster(async (plane) => {
    const env = { HOME: plane.folder, KUBECONFIG: plane.kubeconfig }
    const measure = (args: string[], countOf: (report: any) => number, expected: number) => {
      const verify = (stdout: string) => assert.equal(countOf(JSON.parse(stdout)), expected)
      return runOnce({ command: specshift(...args, '-o', 'json'), verify }, env)
    }
    const create = (index: number, annotations = {}) =>
      plane.request('POST', `${CONFIG_MAPS}?fieldManager=argocd-controller`, {
        metadata: { name: nameOf(index), annotations },
        data: { a: 'a' },
      })

    await installArgoCdKinds(plane)
    const [scans, cures, steps]: Measurement[][] = [[], [], []]
    const annotation = JSON.stringify({ kind: 'ConfigMap', data: { a: 'a'.repeat(2000) } })
    let made = 0
    for (const size of [200, 2000]) {
      await inParallel(upTo(size, made), async (index) => {
        await create(index, { [LAST_APPLIED]: annotation })
        await application(plane, index, nameOf(index))
      })
      made = size
      const owned = ({ objects }: any) => objects.filter((object: any) => object.application).length
      scans.push(await measure(['scan', '--threshold', '1000'], owned, size))
      // A server-side dry run sends every patch, and leaves the Applications failed for the next size.
      const cure = ['sweep', '--threshold', '1000', '--enable-argocd-ssa', '--dry-run=server']
      cures.push(await measure(cure, ({ applications }) => applications.length, size))
    }

    await inParallel(upTo(10_000, made), (index) => create(index))
    const changes = join(plane.folder, 'changes.yaml')
    writeFileSync(changes, 'changes:\n  - version: 1\n    customFunctions: [labelConfigMaps]\n')
    for (const size of [1000, 10_000]) {
      Object.assign(env, { WRITES: size })
      const registry = ['--changes', changes, '--functions', resolve('bench/many-writes.js')]
      const migrate = ['migrate', '--cluster-only', '--state-namespace', `state-${size}`, ...registry]
      steps.push(await measure(migrate, (report) => report.steps[0].changes.length, size))
    }

    printTable('Growth', HEAD, [
      rowOf('scan, by failed Applications', 200, scans),
      rowOf('sweep --enable-argocd-ssa, by failed Applications', 200, cures),
      rowOf('a step, by its writes', 1000, steps),
    ])
  })
}
