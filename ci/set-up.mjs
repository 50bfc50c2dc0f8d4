// Makes a fresh clone ready for the tests, the demo and the benchmarks. It may import only what ships with Node.
import { execSync } from 'node:child_process'
import { statSync } from 'node:fs'

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0
const isInstalled = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json')

if (!isInstalled) execSync('npm ci --include=dev --ignore-scripts --loglevel=error', { stdio: 'inherit' })
execSync('node ci/build.mjs', { stdio: 'inherit' })
