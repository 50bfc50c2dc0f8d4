import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { ControlPlane } from '../tests/support/control-plane.js'
import { findControlPlane } from '../tests/support/tools.js'
import { configMaps, largeCrds, mixedSizes, type Population } from './clusters.js'
import { type Contestant, printTable, race, rival, runOnce, specshift } from './measure.js'
import { startRelay } from './relay.js'

interface Scenario {
  title: string
  populate(plane: ControlPlane): Promise<Population>
  /** kubectl takes minutes and gigabytes on the larger clusters. */
  withKubectl?: boolean
  roundTripMs?: number
}

const tenThousand = (plane: ControlPlane) => configMaps(plane, 10_000, mixedSizes, 200)

export const SWEEPS: Record<string, Scenario> = {
  '10k': { title: '10,000 ConfigMaps, 200 oversized', populate: tenThousand, withKubectl: true },
  '1k': {
    title: '1,000 ConfigMaps, 20 oversized',
    populate: (plane) => configMaps(plane, 1000, mixedSizes, 20),
    withKubectl: true,
  },
  '100k': {
    title: '100,000 small ConfigMaps, 200 oversized',
    populate: (plane) => configMaps(plane, 100_000, () => 200, 200),
  },
  crds: { title: '40 CRDs of 200 KB, all oversized', populate: (plane) => largeCrds(plane, 40), withKubectl: true },
  dense: {
    title: '600 ConfigMaps, all with 250 KB annotations',
    populate: (plane) => configMaps(plane, 600, () => 200, 600, 250_000),
  },
  remote: { title: '10,000 ConfigMaps, 200 oversized, 30 ms away', populate: tenThousand, roundTripMs: 30 },
}

export async function benchSweep({ title, populate, withKubectl, roundTripMs }: Scenario) {
  const { bin, reason } = await findControlPlane()
  const plane = await new ControlPlane(bin ?? assert.fail(reason)).start()
  const relay = await startRelay(plane, roundTripMs)
  try {
    const { oversized, spoil } = await populate(plane)
    await spoil()
    const env = {
      PATH: plane.bin + delimiter + process.env.PATH,
      HOME: plane.folder,
      KUBECONFIG: roundTripMs ? relay.kubeconfig : plane.kubeconfig,
    }
    const rows = []
    for (const job of ['scan', 'sweep']) {
      const reset = async () => {
        rmSync(join(plane.folder, '.local'), { recursive: true, force: true })
        await spoil()
      }
      const before = job === 'sweep' ? reset : undefined
      const verify = (stdout: string) => assert.equal(JSON.parse(stdout).objects?.length ?? Number(stdout), oversized)
      const contestants: Record<string, Contestant> = {
        baseline: { command: rival('baseline.js', job), before, verify },
        specshift: { command: specshift(job, '-o', 'json'), before, verify },
        ...(withKubectl && { kubectl: { command: ['bash', 'bench/rivals/kubectl.sh', job], before, verify } }),
        ...(job === 'scan' && { floor: { command: rival('floor.js') } }),
      }
      const results = await race(contestants, env)
      for (const [name, { seconds, megabytes }] of Object.entries(results)) {
        // Counted in a run of its own, since the relay costs time.
        await contestants[name].before?.()
        const [bytes, requests] = [relay.bytes, await requestsServed(plane)]
        await runOnce({ command: contestants[name].command }, { ...env, KUBECONFIG: relay.kubeconfig })
        rows.push([
          ...[job, name, seconds.toFixed(2), (results.baseline.seconds / seconds).toFixed(1)],
          ...[megabytes.toFixed(0), (megabytes / results.baseline.megabytes).toFixed(2)],
          ...[((relay.bytes - bytes) / 1e6).toFixed(1), (await requestsServed(plane)) - requests],
        ])
      }
    }
    printTable(title, ['Job', 'By', 'Seconds', 'Speed-up', 'Peak MB', 'Memory ratio', 'MB received', 'Requests'], rows)
  } finally {
    relay.close()
    await plane.stop()
  }
}

/** By the server's own count, for the two kinds that are swept. */
async function requestsServed(plane: ControlPlane): Promise<number> {
  const lines: string[] = (await plane.request('GET', '/metrics')).split('\n')
  return lines
    .filter((line) =>
      /^apiserver_request_total\{.*resource="(configmaps|customresourcedefinitions)".*verb="(GET|LIST|PATCH)"/.test(
        line,
      ),
    )
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}
