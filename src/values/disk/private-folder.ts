import { spawn } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export interface PrivateFolder {
  path: string
  remove(): void
}

/** A temporary folder for secrets, which only this user can enter and which does not outlive this process. */
export function privateFolder(): PrivateFolder {
  const path = mkdtempSync(join(tmpdir(), 'specshift-'))
  // No handler runs on kill -9, but the pipe to this shell still closes.
  const janitor = spawn('/bin/sh', ['-c', 'read _; command -p rm -rf -- "$1"', 'sh', path], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  })
  janitor.on('error', () => undefined).unref()
  return {
    path,
    remove() {
      rmSync(path, { recursive: true, force: true })
      janitor.kill()
      janitor.stdin.destroy()
    },
  }
}
