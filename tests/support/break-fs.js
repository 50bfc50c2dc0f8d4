// Preloaded into the command under test. At its Nth change to the disk, it dies or finds the disk full.
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'

const {
  BREAK_AT,
  BREAK_WITH,
  BREAK_IN = 'mkdirSync writeSync writeFileSync renameSync unlinkSync rmSync rmdirSync',
} = process.env
let calls = 0

for (const name of BREAK_IN.split(' ')) {
  const original = fs[name]
  fs[name] = (target, ...rest) => {
    if (target === 1 || target === 2 || ++calls < Number(BREAK_AT)) return original(target, ...rest)
    if (name === 'writeFileSync') fs.writevSync(target, [Buffer.from(rest[0]).subarray(0, 9)])
    if (BREAK_WITH === 'kill') process.kill(process.pid, 'SIGKILL')
    if (/^(rm|unlink)/.test(name)) return original(target, ...rest)
    throw Object.assign(new Error('ENOSPC: no space left on device'), { code: 'ENOSPC' })
  }
}
syncBuiltinESMExports()
