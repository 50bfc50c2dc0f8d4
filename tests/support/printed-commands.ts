import { expect } from '@jest/globals'
import { execa } from 'execa'
import { cleanEnv, CLI, specshift } from './cli.js'

/** Each command that the text offers, to the end of its line. */
export function commandsIn(text: string): string[] {
  return [...text.matchAll(/(?:^ +|Run: )(specshift .*)$/gm)].map(([, command]) => command)
}

/** As if pasted into a shell. */
export function paste(command: string) {
  const script = `specshift() { "$NODE" "$CLI" "$@"; }\n${command}`
  const env = cleanEnv({ NODE: process.execPath, CLI })
  return execa('/bin/sh', ['-c', script], { env, extendEnv: false, reject: false, all: true })
}

/** Runs the commands that a scan prints, and nothing else. Each must succeed. Resolves to them and their output. */
export async function followScan(args: string[]): Promise<{ commands: string[]; output: string }> {
  const { stdout } = await specshift(['scan', ...args])
  const commands = commandsIn(stdout)
  expect(commands.length > 0 || stdout).toBe(true)
  let output = ''
  for (const command of commands) {
    const { exitCode, all } = await paste(command)
    expect(exitCode === 0 || `${command}\n${all}`).toBe(true)
    output += all
  }
  return { commands, output }
}
