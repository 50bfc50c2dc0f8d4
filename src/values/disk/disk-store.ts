import type { Logger } from '../../errors-and-logs/logger.js'
import { SopsStore } from '../sops/sops-store.js'
import { DiskFiles } from './disk-files.js'

export class DiskStore extends SopsStore {
  constructor(name: string, logger: Logger) {
    super(new DiskFiles(name, logger))
  }
}
