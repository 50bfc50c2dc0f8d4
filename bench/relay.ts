import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { Agent, request } from 'node:https'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import type { ControlPlane } from '../tests/support/control-plane.js'
import { listen } from '../tests/support/proxy.js'

/** Passes TLS through unopened. It counts what the server sends, and can delay each direction. */
export async function startRelay(plane: ControlPlane, roundTripMs = 0) {
  const relay = { bytes: 0, kubeconfig: '', close: () => server.close() }
  const later = (action: () => void) => (roundTripMs > 0 ? setTimeout(action, roundTripMs / 2) : action())
  const forward = (from: Socket, to: Socket) =>
    from
      .on('data', (chunk) => later(() => to.write(chunk)))
      .on('close', () => later(() => to.end()))
      .on('error', () => to.destroy())
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: plane.port, noDelay: true })
    forward(client, upstream)
    forward(upstream, client).on('data', (chunk) => (relay.bytes += chunk.length))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  relay.kubeconfig = plane.writeKubeconfig({
    cluster: { server: `https://127.0.0.1:${(server.address() as AddressInfo).port}` },
  })
  return relay
}

/** Notes every request of a run, for the floor to send again. */
export async function recordRequests(plane: ControlPlane, run: (kubeconfig: string) => Promise<unknown>) {
  const requests: object[] = []
  const agent = new Agent({ keepAlive: true, ca: readFileSync(plane.caFile) })
  const server = createHttpServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming
    const body = await text(incoming)
    requests.push({ method, url, headers, body })
    const [reply] = await once(request(plane.server + url, { method, headers, agent }).end(body), 'response')
    reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers))
  })
  const { url, close } = await listen(server)
  await run(plane.writeKubeconfig({ cluster: { server: url } })).finally(() => [close(), agent.destroy()])
  const file = join(plane.folder, 'requests.json')
  writeFileSync(file, JSON.stringify(requests))
  return file
}
