import { expect, test } from '@jest/globals'
import { execa } from 'execa'
import { createHash } from 'node:crypto'
import { readdirSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { cleanEnv } from './cli.js'
import { folderWith } from './folders.js'
import { listen } from './proxy.js'
import { findControlPlane } from './tools.js'

const PROGRAMS = ['etcd', 'kube-apiserver', 'kubectl']
const programsIn = (folder: string) => Object.fromEntries(PROGRAMS.map((name) => [join(folder, name), name]))

test('KUBEBUILDER_ASSETS comes first, and is never passed over in silence', async () => {
  const assets = folderWith(programsIn(''))

  expect(await findControlPlane({ KUBEBUILDER_ASSETS: assets })).toEqual({ bin: assets })
  expect((await findControlPlane({ KUBEBUILDER_ASSETS: folderWith() })).reason).toContain('KUBEBUILDER_ASSETS')
})

test('with no conda, the archive is downloaded, checked and cached', async () => {
  const cwd = folderWith(programsIn('controller-tools/envtest'))
  const { stdout: archive } = await execa('tar', ['-czf', '-', 'controller-tools'], {
    cwd,
    encoding: 'buffer',
    stripFinalNewline: false,
  })
  const sha512 = createHash('sha512').update(archive).digest('hex')
  const env = { XDG_CACHE_HOME: folderWith(), PATH: '' }
  const { url, close } = await listen(createServer((_, response) => response.end(archive)))

  const tampered = await findControlPlane(env, { url, sha512: 'another' })
  const leftovers = readdirSync(join(env.XDG_CACHE_HOME, 'specshift'))
  const found = await findControlPlane(env, { url, sha512 })
  close()

  expect(tampered.reason).toMatch(/no micromamba, mamba or conda.*wrong checksum/)
  expect(leftovers).toEqual([])
  expect(readdirSync(found.bin!).sort()).toEqual(PROGRAMS)
  expect(await findControlPlane(env, { url, sha512 })).toEqual(found)
})

test.each([
  ['', 0, 'pending'],
  ['true', 1, 'failed'],
])('with no control plane and CI=%j, a cluster suite exits %i as %s', async (CI, exitCode, status) => {
  const jest = [
    '--experimental-vm-modules',
    'node_modules/jest/bin/jest.js',
    '--json',
    '--globalSetup=',
    'tests/charts/chart.test',
  ]
  const SPECSHIFT_TEST_TOOLS = JSON.stringify({ controlPlane: { reason: 'none to be had' }, helm: {} })

  const result = await execa(process.execPath, jest, {
    env: cleanEnv({ CI, SPECSHIFT_TEST_TOOLS }),
    extendEnv: false,
    reject: false,
  })

  const [first] = JSON.parse(result.stdout).testResults[0].assertionResults
  expect([result.exitCode, first.status]).toEqual([exitCode, status])
  expect(JSON.stringify(first)).toContain('none to be had')
})
