import { execaSync } from 'execa'
import { delimiter, join } from 'node:path'
import { cleanEnv } from './cli.js'
import { folderWith } from './folders.js'
import { binOf } from './needs.js'

/** Someone with an age key, and the real sops. */
export function keyHolder() {
  const keyFile = join(folderWith(), 'key')
  const { PATH, HOME } = cleanEnv()
  const env = { PATH: [binOf('sops'), PATH].join(delimiter), HOME, SOPS_AGE_KEY_FILE: keyFile }
  const run = (program: string, args: string[], cwd: string) =>
    execaSync(program, args, { env, extendEnv: false, cwd, stripFinalNewline: false }).stdout
  run('age-keygen', ['-o', keyFile], HOME)
  const recipient = run('age-keygen', ['-y', keyFile], HOME).trim()
  return {
    env,
    recipient,
    /** The same files, encrypted for this key. */
    encrypt(files: Record<string, string>, ...flags: string[]): Record<string, string> {
      const folder = folderWith(files)
      const encrypt = (path: string) => run('sops', ['encrypt', '--age', recipient, ...flags, path], folder)
      return Object.fromEntries(Object.keys(files).map((path) => [path, encrypt(path)]))
    },
    decrypt: (repo: string, path: string) => run('sops', ['decrypt', path], repo),
  }
}

export type KeyHolder = ReturnType<typeof keyHolder>

/** The ciphertext of each value and comment. The checksum is left out. */
export const ciphertextsIn = (text: string) => text.match(/(?<!mac"?: "?|sops_mac=)ENC\[[^\]]*\]/g) ?? []
