import { silentLogger } from '../errors-and-logs/logger.js'
import type { Registry } from '../registry/registry.js'
import { DiskStore } from '../values/disk/disk-store.js'
import { Repo } from '../values/repo.js'
import { readVersion } from '../values/stamp.js'
import { refuseUnfinishedWrite } from '../values/store.js'

/** Opens a values repo for reading. Refuses a folder that is none, or that is half written. */
export function openRepo(envDir: string, registry: Registry): Repo {
  const store = new DiskStore(envDir, silentLogger)
  refuseUnfinishedWrite(store)
  const repo = new Repo(store, registry.layout)
  readVersion(repo)
  return repo
}
