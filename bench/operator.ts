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
      const megabytes: number[] = []
      for (const passes of PASSES) {
        while ((await passesDone()) < passes) await sleep(500)
        megabytes.push((Number((await execa('ps', ['-o', 'rss=', '-p', String(operator.pid)])).stdout) * 1024) / 1e6)
      }
      printTable(
        'The operator with nothing to do',
        ['Passes', 'Resident MB', `Times that after ${PASSES[0]}`],
        megabytes.map((size, index) => [PASSES[index], size.toFixed(0), (size / megabytes[0]).toFixed(2)]),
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
