import { execa } from 'execa'
import { existsSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { silentLogger } from '../errors-and-logs/logger.js'
import { Refusal } from '../errors-and-logs/refusal.js'
import type { Repo } from '../values/repo.js'
import { isEncrypted } from '../values/secrets.js'
import { readVersion } from '../values/stamp.js'
import { toYaml } from '../yaml/document.js'
import { stringsIn } from '../yaml/value.js'
import type { ClusterOptions } from './options.js'
import { privateFolder } from './private-folder.js'
import { requirePrograms } from './programs.js'

export function requireHelmfileAt(path: string): void {
  if (!existsSync(path)) throw new Refusal(`${path} does not exist. Correct --helmfile.`, 'bad-option')
}

export function requireHelmTools(env: ClusterOptions['env']): Promise<void> {
  return requirePrograms(['helm', 'helmfile'], env)
}

/** Hands the repo's merged values to `helmfile sync`. Its output goes to the log, less any secret of the repo's. */
export async function syncHelmfile(path: string, repo: Repo, options: ClusterOptions): Promise<void> {
  const { kubeconfig, context, env, logger = silentLogger, signal } = options
  const values = repo.get([]) ?? {}
  if ([...stringsIn(values)].some(isEncrypted)) {
    throw new Refusal(
      'The values hold text that SOPS encrypted, which would be deployed as it is. Decrypt each such file to a .dec copy beside it.',
      'sops',
    )
  }
  repo.secrets.addNamed(values)

  const folder = privateFolder()
  try {
    const valuesFile = join(folder.path, 'values.yaml')
    writeFileSync(valuesFile, toYaml(values), { mode: 0o600 })
    const args = ['--file', resolve(path), '--state-values-file', valuesFile, '--no-color']
    const helmfile = execa('helmfile', [...args, ...(context ? [`--kube-context=${context}`] : []), 'sync'], {
      env: {
        ...env,
        ...(kubeconfig !== undefined && { KUBECONFIG: resolve(kubeconfig) }),
        ENV_DIR: resolve(repo.store.name),
        SPECSHIFT_SPEC_VERSION: String(readVersion(repo)),
        // helmfile writes each release's values to files of its own.
        TMPDIR: folder.path,
      },
      ...{
        stdin: 'ignore',
        all: true,
        buffer: false,
        reject: false,
        cancelSignal: signal,
        forceKillAfterDelay: 30_000,
      },
    })
    for await (const line of helmfile.iterable({ from: 'all' })) {
      if (line.trim() !== '') logger.info(repo.secrets.redact(line))
    }
    const { failed, isCanceled } = await helmfile
    if (failed)
      throw new Refusal(
        `helmfile sync ${isCanceled ? 'was interrupted' : 'failed; its output is in the log'}.`,
        'sync-failed',
      )
  } finally {
    folder.remove()
  }
}
