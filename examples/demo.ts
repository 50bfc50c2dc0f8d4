// Runs a demo on a real API server of its own: `npm run demo`, or `npm run demo -- argocd`.
import { ControlPlane } from '../tests/support/control-plane.js'
import { findControlPlane } from '../tests/support/tools.js'
import { argoCdDemo } from './demo/argocd.js'
import { needed, stageOn } from './demo/stage.js'
import { valuesDemo } from './demo/values.js'

const DEMOS = new Map([
  ['values', valuesDemo],
  ['argocd', argoCdDemo],
])

try {
  const [name = 'values'] = process.argv.slice(2)
  const demo = DEMOS.get(name)
  if (!demo) throw new Error(`There is no demo "${name}". Choose ${[...DEMOS.keys()].join(' or ')}.`)
  const bin = needed(await findControlPlane())
  console.log('Starting etcd and kube-apiserver on loopback.')
  const plane = await new ControlPlane(bin).start()
  await demo(stageOn(plane)).finally(() => plane.stop())
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 2
}
