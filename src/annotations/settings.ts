import type { ObjectName } from '../cluster/types.js'

/** Which objects a scan or a sweep looks at. By default, every CRD and ConfigMap. */
export interface ScopeSettings {
  /** In bytes. */
  threshold?: number | undefined
  /** As kubectl names them. */
  kinds?: string[] | undefined
  allKinds?: boolean | undefined
  namespace?: string | undefined
  selector?: string | undefined
  excludeNamespace?: string[] | undefined
  /** Only these, whatever their size. Each is KIND/NAME. */
  objects?: string[] | undefined
}

/** What the `sweep` command, version 72 and the operator's periodic sweep are told. It is plain data. */
export interface SweepSettings extends ScopeSettings {
  handOverTo?: string | undefined
  /** Managers to take fields from, beside the known client-side appliers. */
  handOverFrom?: string[] | undefined
  outline?: boolean | undefined
  enableArgocdSsa?: boolean | undefined
  wait?: boolean | undefined
  waitTimeoutMs?: number | undefined
  /** Objects whose writer keeps putting the annotation back. Each is skipped until its annotation is a leftover. */
  leaveAlone?: (Pick<ObjectName, 'name'> & { kind: string; namespace?: string | null | undefined })[] | undefined
}
