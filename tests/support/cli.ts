import { expect } from '@jest/globals'
import { execa, type Options } from 'execa'
import { delimiter, resolve } from 'node:path'
import { loadRegistry } from '../../src/runner/load.js'
import { folderWith } from './folders.js'
import { helmBin } from './needs.js'

export const CLI = resolve('dist/cli.js')
/** So that adding a version breaks no test. */
export const NEWEST = loadRegistry({}).newest

/** Nothing of the developer's own gets in, least of all a kubeconfig. */
export function cleanEnv(env: Record<string, string | undefined> = {}) {
  return { PATH: [helmBin, process.env.PATH].filter(Boolean).join(delimiter), HOME: folderWith(), ...env }
}

export function specshift(args: string[], { env, ...options }: Options & { env?: Record<string, string> } = {}) {
  const fixed = { env: cleanEnv(env), extendEnv: false, reject: false, all: true, stripFinalNewline: false } as const
  return execa(process.execPath, [CLI, ...args], { ...(options as object), ...fixed })
}

/** The JSON document of a command, which must exit as expected. */
export async function json(args: string[], exitCode = 0, options?: Parameters<typeof specshift>[1]) {
  const result = await specshift([...args, '-o', 'json'], options)
  expect({ exitCode: result.exitCode, output: result.exitCode === exitCode || result.all }).toEqual({
    exitCode,
    output: true,
  })
  return JSON.parse(result.stdout)
}

/** Exit 2, with one message and no stack trace. */
export async function expectRefusal(args: string[], message: RegExp, options?: Parameters<typeof specshift>[1]) {
  const { exitCode, stdout, stderr } = await specshift(args, options)
  expect(stderr).toMatch(message)
  expect(stderr).not.toMatch(/^\s+at |a fault in specshift/m)
  expect({ exitCode, stdout }).toEqual({ exitCode: 2, stdout: '' })
}

export function statuses(report: any): string[] {
  return report.steps.filter((step: any) => step.version <= 72).map((step: any) => `${step.version} ${step.status}`)
}

export function outcomes(report: any): Record<string, string> {
  return Object.fromEntries(report.objects.map((object: any) => [object.name, object.outcome]))
}

export async function git(cwd: string, ...args: string[]): Promise<string> {
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'init.defaultBranch=main']
  return (await execa('git', [...identity, ...args], { cwd, env: cleanEnv(), extendEnv: false })).stdout
}

export async function commitAll(cwd: string, message = 'Values'): Promise<string> {
  for (const args of [['init'], ['add', '--all'], ['commit', '--allow-empty', '-m', message]]) await git(cwd, ...args)
  return cwd
}
