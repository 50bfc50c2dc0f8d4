import { beforeAll, expect, test } from '@jest/globals'
import { execa } from 'execa'
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { delimiter, dirname, join, resolve } from 'node:path'
import { globSync } from 'tinyglobby'
import { cleanEnv, git, NEWEST } from '../support/cli.js'
import { exampleRepo, folderWith, writeFiles } from '../support/folders.js'
import { binOf, describeWith } from '../support/needs.js'

const manifest = JSON.parse(readFileSync('package.json', 'utf8'))

function blockFrom(page: string, path: string) {
  const blocks = readFileSync(page, 'utf8').split(/^```\w*\n/m)
  return blocks.find((block) => block.startsWith(`// ${path}\n`))!
}

// The tarball is unpacked and linked by hand, so that this needs no registry.
describeWith('the packed package', { tools: ['controlPlane'], long: true }, () => {
  const project = folderWith({ 'package.json': '{ "private": true }' })
  const installed = join(project, 'node_modules', 'specshift')
  const commands = folderWith()
  const run = (program: string, args: string[], env = {}) =>
    execa(program, args, { cwd: project, env: cleanEnv(env), extendEnv: false, reject: false, all: true })

  beforeAll(async () => {
    const source = folderWith()
    const tracked = (await git('.', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0')
    for (const path of [...tracked.filter(existsSync), 'dist']) cpSync(path, join(source, path), { recursive: true })
    writeFiles(source, { 'package.json': JSON.stringify({ ...manifest, scripts: {} }) })
    const { stdout } = await execa('npm', ['pack', '--silent', '--offline'], {
      cwd: source,
      env: cleanEnv(),
      extendEnv: false,
    })
    mkdirSync(installed, { recursive: true })
    await execa('tar', ['-xzf', join(source, stdout), '--strip-components=1', '-C', installed])
    for (const name of Object.keys(manifest.dependencies)) {
      mkdirSync(dirname(join(project, 'node_modules', name)), { recursive: true })
      symlinkSync(resolve('node_modules', name), join(project, 'node_modules', name))
    }
    for (const [name, path] of Object.entries<string>(manifest.bin)) {
      chmodSync(join(installed, path), 0o755)
      symlinkSync(join(installed, path), join(commands, name))
    }
  })

  test('has the docs, and the pages and examples that they link to', () => {
    expect(readdirSync(join(installed, 'docs'))).toEqual(readdirSync('docs'))
    const broken = globSync(['README.md', 'docs/*.md'], { cwd: installed, absolute: true }).flatMap((page) =>
      [...readFileSync(page, 'utf8').matchAll(/\]\(([^):#]+)[)#]/g)]
        .map(([, link]) => join(dirname(page), link))
        .filter((target) => /^\/(docs|examples)\//.test(target.slice(installed.length)) && !existsSync(target)),
    )
    expect(broken).toEqual([])
  })

  test('has the licence of each library that it bundles', () => {
    const code = globSync('dist/*.js', { cwd: installed, absolute: true }).map((file) => readFileSync(file, 'utf8'))
    const bundled = new Set(
      code.flatMap((text) => text.match(/(?<=^\/\/ .*node_modules\/)(@[^/]+\/)?[^/]+(?=\/(?!.*node_modules))/gm) ?? []),
    )
    const notices = readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8').split(/\n-{80}\n/)
    const withText = notices
      .filter((notice) => /copyright|licen[sc]e/i.test(notice))
      .map((notice) => notice.split(' ')[0])

    expect([...bundled]).toContain('js-yaml')
    expect([...bundled].filter((name) => !withText.includes(name))).toEqual([])
    expect(existsSync(join(installed, 'LICENSE'))).toBe(true)
  })

  test('is a kubectl plugin, with its flags and exit codes', async () => {
    const kubectl = (...args: string[]) =>
      run(join(binOf('controlPlane'), 'kubectl'), ['specshift', ...args], {
        PATH: [commands, process.env.PATH].join(delimiter),
      })

    const migrated = await kubectl(
      'migrate',
      '--env-dir',
      exampleRepo(),
      '--local',
      '--assume-empty-cluster',
      '-o',
      'json',
    )
    const refused = await kubectl('scan', '--kubeconfig', 'absent')

    expect(JSON.parse(migrated.stdout)).toMatchObject({ from: 68, to: NEWEST })
    expect([refused.exitCode, refused.stderr]).toEqual([2, expect.stringContaining('absent does not exist')])
  })

  test('can be used from a CommonJS jest test, as the docs say', async () => {
    writeFiles(project, { 'upgrade.test.cjs': blockFrom('docs/testing.md', 'upgrade.test.cjs') })

    const { all } = await run(process.execPath, [resolve('node_modules/jest/bin/jest.js'), 'upgrade'], {
      NODE_OPTIONS: '--experimental-vm-modules',
    })

    expect(all).toContain('1 passed, 1 total')
  })

  test.each([
    ['docs/testing.md', 'refused.mjs'],
    ['docs/testing.md', 'controller.mjs'],
  ])('runs the example of %s named %s', async (page, path) => {
    writeFiles(project, { [path]: blockFrom(page, path) })
    expect(await run(process.execPath, [path])).toMatchObject({ exitCode: 0, all: '' })
  })
})
