import type { ObjectReport } from './object-report.js'

type SweepFields = Partial<Omit<ObjectReport, 'kind' | 'namespace' | 'name' | 'outcome' | 'note' | 'error'>>

// The engine passes these through unread. This gives them their types in a run's report.
declare module '../engine/functions.js' {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type
  interface ObjectResult extends SweepFields {}
}
