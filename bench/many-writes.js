// A custom function that patches as many ConfigMaps as WRITES says.
import pMap from 'p-map'
import { defineClusterFunction } from 'specshift'

const CONFIG_MAPS = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' }

export const labelConfigMaps = defineClusterFunction(async ({ cluster, options: { concurrency } }) => {
  const { WRITES } = process.env
  let left = Number(WRITES)
  const label = ({ metadata }) =>
    left-- > 0 && cluster.patch(CONFIG_MAPS, metadata, { metadata: { labels: { run: WRITES } } }).then(() => true)
  await pMap(cluster.list(CONFIG_MAPS, { namespace: 'default' }), label, { concurrency })
})
