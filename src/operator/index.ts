export { type OperatorOptions, runOperator } from './loop.js'
export { createReconciler, type Reconciler, type ReconcilerOptions, type Reconciliation } from './reconciler.js'
