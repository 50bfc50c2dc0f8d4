// The obvious way: whole objects through the typed client, 100 a page, one patch after another.
import { ApiextensionsV1Api, CoreV1Api, KubeConfig } from '@kubernetes/client-node'

const KEY = 'kubectl.kubernetes.io/last-applied-configuration'
const body = [{ op: 'remove', path: `/metadata/annotations/${KEY.replace('/', '~1')}` }]
const config = new KubeConfig()
config.loadFromFile(process.env.KUBECONFIG)
const [core, extensions] = [CoreV1Api, ApiextensionsV1Api].map((api) => config.makeApiClient(api))
let found = 0

async function visit(list, patch) {
  let _continue
  do {
    const page = await list({ limit: 100, _continue })
    for (const { name, namespace, annotations } of page.items.map((item) => item.metadata)) {
      if (Buffer.byteLength(annotations?.[KEY] ?? '') <= 102_400) continue
      found++
      if (process.argv[2] === 'sweep') await patch({ name, namespace, body })
    }
    _continue = page.metadata._continue
  } while (_continue)
}

await visit(
  (page) => extensions.listCustomResourceDefinition(page),
  (patch) => extensions.patchCustomResourceDefinition(patch),
)
await visit(
  (page) => core.listConfigMapForAllNamespaces(page),
  (patch) => core.patchNamespacedConfigMap(patch),
)
console.log(found)
