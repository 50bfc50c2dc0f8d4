import { existsSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { Refusal } from '../errors-and-logs/refusal.js'
import { readText } from '../yaml/read.js'

export interface GitOptions {
  gitUrl: string
  /** Default `main`. */
  gitBranch?: string | undefined
  /** A file that holds a token for an HTTPS remote. It is read on each use, so it may be rotated. */
  gitTokenFile?: string | undefined
  /** Goes with the token. Default `git`. */
  gitUsername?: string | undefined
  gitSshKey?: string | undefined
  gitKnownHosts?: string | undefined
}

const CREDENTIAL_HELPER = '!f() { if test "$1" = get; then cat "$SPECSHIFT_GIT_CREDENTIAL"; fi; }; f'

/** The remote as git should be given it. Refuses one that holds a password, which would show in the process list. */
export function remoteOf({ gitUrl, gitTokenFile }: GitOptions): string {
  if (/^https?:\/\/[^/]*@|^\w+:\/\/[^/@]*:[^/@]*@/i.test(gitUrl)) {
    throw new Refusal(
      '--git-url holds credentials. Take them out, and pass --git-token-file and --git-username.',
      'bad-option',
    )
  }
  if (gitTokenFile !== undefined && !(/^https?:\/\//.test(gitUrl) && URL.canParse(gitUrl))) {
    throw new Refusal(
      '--git-token-file needs a --git-url that starts with https://. For SSH, pass --git-ssh-key.',
      'bad-option',
    )
  }
  return existsSync(gitUrl) ? resolve(gitUrl) : gitUrl
}

/** The environment for one git command. Secrets go through files in `privateDir`, and through nothing else. */
export function gitEnvironment(options: GitOptions, privateDir: string): Record<string, string> {
  const { gitUrl, gitTokenFile, gitUsername = 'git', gitSshKey, gitKnownHosts } = options
  const keep = (name: string, content: string): string => {
    writeFileSync(join(privateDir, name), content, { mode: 0o600 })
    return join(privateDir, name)
  }
  const env: Record<string, string> = { GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C' }
  const config = [
    ['core.hooksPath', '/dev/null'],
    ['core.autocrlf', 'false'],
    ['commit.gpgSign', 'false'],
    ['gc.autoDetach', 'false'],
    ['user.name', 'specshift'],
    ['user.email', 'specshift@localhost'],
  ]
  if (gitTokenFile !== undefined) {
    const token = readText(gitTokenFile).trim()
    if (!/^[^\r\n]+$/.test(token))
      throw new Refusal(`${gitTokenFile} must hold the token alone, on one line.`, 'bad-option')
    env.SPECSHIFT_GIT_CREDENTIAL = keep('credential', `username=${gitUsername}\npassword=${token}\n`)
    // For this host alone, so that a redirect cannot collect the token.
    config.push(['credential.helper', ''], [`credential.${new URL(gitUrl).origin}.helper`, CREDENTIAL_HELPER])
  }
  const ssh: string[] = []
  if (gitSshKey !== undefined) {
    // ssh refuses a key that others can read, or that has CRLF or no final newline.
    env.SPECSHIFT_GIT_SSH_KEY = keep('key', `${readText(gitSshKey).trim().replaceAll('\r\n', '\n')}\n`)
    ssh.push('-i "$SPECSHIFT_GIT_SSH_KEY" -o IdentitiesOnly=yes')
  }
  if (gitKnownHosts !== undefined) {
    env.SPECSHIFT_GIT_KNOWN_HOSTS = keep('known_hosts', readText(gitKnownHosts))
    ssh.push('-o "UserKnownHostsFile=\\"$SPECSHIFT_GIT_KNOWN_HOSTS\\""')
  }
  if (ssh.length > 0) env.GIT_SSH_COMMAND = `ssh -o BatchMode=yes -o StrictHostKeyChecking=yes ${ssh.join(' ')}`

  for (const [index, [key = '', value = '']] of config.entries()) {
    env[`GIT_CONFIG_KEY_${index}`] = key
    env[`GIT_CONFIG_VALUE_${index}`] = value
  }
  return { ...env, GIT_CONFIG_COUNT: String(config.length) }
}
