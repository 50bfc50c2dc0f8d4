import type { Backup } from '../annotations/backup.js'
import type { Cluster, ClusterReader } from '../cluster/types.js'
import type { Ledger } from './ledger.js'

/** A cluster that has answered. */
export interface Connection {
  cluster: Cluster
  ledger: Ledger
  backup: Backup & { readonly file?: string | undefined }
}

/** Has no write method to call, whatever a function's types claim. */
export function readOnly(cluster: ClusterReader): ClusterReader {
  return { get: (...args) => cluster.get(...args), list: (...args) => cluster.list(...args) }
}

export const EMPTY_CLUSTER: ClusterReader = {
  get: () => Promise.resolve(undefined),
  list: () => ({ [Symbol.asyncIterator]: () => ({ next: () => Promise.resolve({ done: true, value: undefined }) }) }),
}
