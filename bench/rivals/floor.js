// Sends the requests that specshift sent, and reads nothing of the replies but each page's token for the next.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { request } from 'node:https'
import { constants, gunzipSync } from 'node:zlib'

const { clusters } = JSON.parse(readFileSync(process.env.KUBECONFIG, 'utf8'))
const { server, 'certificate-authority': caFile } = clusters[0].cluster
const ca = readFileSync(caFile)
const recorded = JSON.parse(readFileSync(process.argv[2], 'utf8'))

/** Resolves to the first bytes of the reply, as soon as they come. The process lasts until the rest has come too. */
async function send({ method, url, headers, body }) {
  delete headers['content-length']
  const [reply] = await once(request(server + url, { method, headers, ca }).end(body), 'response')
  if (reply.statusCode >= 300 && method !== 'GET') throw new Error(`HTTP ${reply.statusCode} for ${url}`)
  const chunks = []
  await new Promise((resolve) => {
    reply.on('end', resolve).on('data', (chunk) => {
      if (Buffer.concat(chunks).length < 2000) chunks.push(chunk)
      else resolve()
    })
  })
  const head = Buffer.concat(chunks).subarray(0, 2000)
  const isCompressed = reply.headers['content-encoding'] === 'gzip'
  return String(isCompressed ? gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }) : head)
}

async function read() {
  const tokens = new Map()
  for (const page of recorded.filter(({ method }) => method === 'GET')) {
    const [path] = page.url.split('?')
    if (page.url.includes('continue=') && !tokens.get(path)) continue
    const head = await send({ ...page, url: page.url.replace(/continue=[^&]*/, `continue=${tokens.get(path)}`) })
    tokens.set(path, /"continue":"([^"]+)"/.exec(head)?.[1])
  }
}

const patchesByObject = new Map()
for (const patch of recorded.filter(({ method }) => method === 'PATCH')) {
  const [path] = patch.url.split('?')
  // The version that guarded the patch is past.
  const sent = JSON.parse(patch.body, (key, value) => (key === 'resourceVersion' ? undefined : value))
  const body = JSON.stringify(sent.filter?.((step) => step.path !== '/metadata/resourceVersion') ?? sent)
  patchesByObject.set(path, [...(patchesByObject.get(path) ?? []), { ...patch, body }])
}
const queue = patchesByObject.values()
async function write() {
  for (const patches of queue) for (const patch of patches) await send(patch)
}

await Promise.all([read(), write(), write(), write(), write()])
console.log(patchesByObject.size)
