import { execa } from 'execa'
import assert from 'node:assert/strict'
import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { ControlPlane } from '../tests/support/control-plane.js'
import { eventually } from '../tests/support/eventually.js'
import { findControlPlane } from '../tests/support/tools.js'
import { printTable, specshift } from './measure.js'

const PASSES = [500, 1000, 2500, 5000]
// Memory rises and falls with each collection, so one reading says little.
const WINDOW = 250

/** The resident memory of one leader that has nothing to do, as its passes add up. */
export async function benchOperator() {
  const { bin, reason } = await findControlPlane()
  const plane = await new ControlPlane(bin ?? assert.fail(reason)).start()
  const isolated = { env: { PATH: process.env.PATH, HOME: plane.folder }, extendEnv: false }
  try {
    const remote = await exampleRemote(plane.folder, isolated)
    const [node, ...args] = specshift('operator', '--git-url', remote, '--kubeconfig', plane.kubeconfig)
    const flags = ['--leader-elect', '--interval', '1ms', '--listen', '127.0.0.1:0']
    const operator = execa(node, [...args, ...flags], { ...isolated, reject: false })
    let log = ''
    operator.stderr.on('data', (chunk) => (log += chunk))
    try {
      const port = await eventually(() => /port (\d+)/.exec(log)![1])
      const passesDone = async () => {
        const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()
        assert.match(metrics, /passes_total\{result="error"\} 0$/m, log)
        return Number(/passes_total\{result="done"\} (\d+)/.exec(metrics)![1])
      }
      const samples: { passes: number; megabytes: number }[] = []
      for (let passes = 0; passes < Math.max(...PASSES); await sleep(200)) {
        passes = await passesDone()
        const { stdout: kibibytes } = await execa('ps', ['-o', 'rss=', '-p', String(operator.pid)])
        samples.push({ passes, megabytes: (Number(kibibytes) * 1024) / 1e6 })
      }
      const rows = PASSES.map((end) => {
        const sizes = samples
          .filter(({ passes }) => passes > end - WINDOW && passes <= end)
          .map(({ megabytes }) => megabytes)
          .sort((left, right) => left - right)
        return { end, median: sizes[sizes.length >> 1], peak: Math.max(...sizes) }
      })
      printTable(
        `The operator with nothing to do: resident memory over its last ${WINDOW} passes`,
        ['Passes', 'Median MB', 'Peak MB', `Median, times that after ${PASSES[0]}`],
        rows.map(({ end, median, peak }) => [
          end,
          median.toFixed(0),
          peak.toFixed(0),
          (median / rows[0].median).toFixed(2),
        ]),
      )
    } finally {
      operator.kill()
      await operator
    }
  } finally {
    await plane.stop()
  }
}

async function exampleRemote(parent: string, isolated: object): Promise<string> {
  const cwd = join(parent, 'values')
  cpSync('examples/values-at-68', cwd, { recursive: true })
  const identity = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com']
  for (const command of ['init -b main', 'add --all', 'commit -m Values', 'clone --bare . ../values.git'])
    await execa('git', [...identity, ...command.split(' ')], { ...isolated, cwd })
  return `${cwd}.git`
}
