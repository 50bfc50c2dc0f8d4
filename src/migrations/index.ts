export { preservePvcStorageClassInRawValues } from './preserve-pvc-storage-class-in-raw-values.js'
export { stripOversizedLastAppliedConfiguration } from './strip-oversized-last-applied-configuration.js'
