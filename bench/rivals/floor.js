// Only downloads the metadata pages, and parses nothing but the token for the next.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { get } from 'node:https'

const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'))
const { server, 'certificate-authority': caFile } = clusters[0].cluster
const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1'
const options = { ca: readFileSync(caFile), headers: { accept, authorization: `Bearer ${users[0].user.token}` } }

for (const path of ['/apis/apiextensions.k8s.io/v1/customresourcedefinitions', '/api/v1/configmaps']) {
  let token = ''
  do {
    const [reply] = await once(get(`${server}${path}?limit=500&continue=${token}`, options), 'response')
    if (reply.statusCode !== 200) throw new Error(`HTTP ${reply.statusCode}`)
    let head = ''
    for await (const chunk of reply) if (head.length < 1000) head += chunk
    token = /"continue":"([^"]+)"/.exec(head)?.[1]
  } while (token)
}
