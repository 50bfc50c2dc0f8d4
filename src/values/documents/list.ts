import { type Logger, silentLogger } from '../../errors-and-logs/logger.js'
import type { Repo } from '../repo.js'
import { Documents } from './documents.js'
import type { DocumentName } from './selected-document.js'

/** The documents that a repo's layout selects, for reading. */
export function listDocuments(repo: Repo, logger: Logger = silentLogger): (DocumentName & { repo: Repo })[] {
  return new Documents(repo, logger).select().map((document) => ({ ...document.name, repo: document.repo }))
}
