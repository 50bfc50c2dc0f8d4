// One pass of the migration inside a platform's own operator: node examples/embed.mjs GIT_URL
import { createReconciler } from 'specshift/operator'

const reconciler = createReconciler({ gitUrl: process.argv[2], logger: console })
try {
  const { revision, report, fitToDeploy } = await reconciler.reconcile()
  if (!fitToDeploy) throw new Error(report.steps.find(({ status }) => status === 'failed')?.reason)
  const { cluster } = reconciler.values()
  console.log(`Deploy ${cluster.name} from ${revision}, at specVersion ${report.to}.`)
} finally {
  reconciler.close()
}
