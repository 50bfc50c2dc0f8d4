import { execa } from 'execa'
import { mkdirSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { ControlPlane } from '../../tests/support/control-plane.js'
import type { Found } from '../../tests/support/tools.js'

export type Stage = ReturnType<typeof stageOn>

export function needed({ bin, reason }: Found): string {
  if (bin !== undefined) return bin
  throw new Error(`The demo ${reason}. Install micromamba, and run it again.`)
}

/** A folder to work in, and a way to run commands there in view of the user. */
export function stageOn(plane: ControlPlane) {
  const cwd = join(plane.folder, 'demo')
  const programs: Record<string, string[]> = {
    specshift: [process.execPath, resolve('dist/cli.js')],
    kubectl: [join(plane.bin, 'kubectl')],
    git: ['git', '--no-pager', '-C', 'values', '-c', 'user.name=demo', '-c', 'user.email=demo@example.com'],
  }

  function run([program, ...args]: string[]) {
    const [file, ...first] = programs[program]
    const env = { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: plane.kubeconfig, COLUMNS: '110' }
    return execa(file, [...first, ...args], { cwd, env, extendEnv: false, all: true, reject: false })
  }

  async function show(heading: string, command: string[], expectedExit = 0) {
    console.log(
      `\n# ${heading}\n$ ${command.map((word) => (word.length > 200 ? `${word.slice(0, 24)}…` : word)).join(' ')}`,
    )
    const { all, exitCode } = await run(command)
    console.log(all)
    if (exitCode !== expectedExit) throw new Error(`${command[0]} exited with ${exitCode}, not ${expectedExit}`)
  }

  mkdirSync(cwd)
  return { plane, cwd, run, show }
}
