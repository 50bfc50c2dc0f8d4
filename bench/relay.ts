import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import type { ControlPlane } from '../tests/support/control-plane.js'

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
