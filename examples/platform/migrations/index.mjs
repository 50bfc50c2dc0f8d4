export { generateQueuePassword, storeQueuePassword } from './queue-password.mjs'
export { recreateQueue } from './recreate-queue.mjs'
export { restartOldSidecars } from './restart-old-sidecars.mjs'
export { rewriteRoutes } from './rewrite-routes.mjs'
