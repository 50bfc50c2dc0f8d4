import { afterAll, beforeAll, describe, test } from '@jest/globals'
import { ControlPlane } from './control-plane.js'
import type { Found } from './tools.js'

const tools: Record<'controlPlane' | 'helm', Found> = JSON.parse(process.env.SPECSHIFT_TEST_TOOLS!)

export const helmBin = tools.helm.bin ?? ''
export const corpus = process.env.SPECSHIFT_CORPUS ?? ''
export const corpusTest = corpus ? test : test.skip

/** A suite with an API server of its own. Where there can be none it is skipped, and under CI it fails. */
export function describeCluster(name: string, body: (plane: ControlPlane) => void, { needsHelm = false } = {}) {
  const plane = new ControlPlane(tools.controlPlane.bin ?? '')
  const reason = tools.controlPlane.reason ?? (needsHelm ? tools.helm.reason : undefined)
  if (reason === undefined) {
    describe(name, () => {
      beforeAll(() => plane.start())
      body(plane)
      afterAll(() => plane.stop())
    })
  } else if (process.env.CI === 'true') test(name, () => Promise.reject(new Error(reason)))
  else describe.skip(`${name} (skipped: ${reason})`, () => body(plane))
}
