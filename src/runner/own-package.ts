import { createRequire, register } from 'node:module'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { packageFile } from './package-files.js'

// A package can import itself by name, so the import is resolved as if it stood in this one.
const HOOK = `let parentURL
export const initialize = (url) => { parentURL = url }
export const resolve = (specifier, context, next) =>
  next(specifier, /^specshift($|\\/)/.test(specifier) ? { ...context, parentURL } : context)`

/** Lets a module that has no node_modules of its own, as one mounted into the image, import "specshift". */
export function offerOwnPackageTo(module: string): void {
  try {
    createRequire(resolve(module)).resolve('specshift')
  } catch {
    register(`data:text/javascript,${encodeURIComponent(HOOK)}`, {
      data: pathToFileURL(packageFile('package.json')).href,
    })
  }
}
