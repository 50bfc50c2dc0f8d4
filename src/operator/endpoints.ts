import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { messageOf, Refusal } from '../errors-and-logs/refusal.js'
import type { Metrics } from './metrics.js'

/** Serves the probes and the metrics. Says nothing of why it is not ready, since anyone may ask. */
export async function serveEndpoints(
  address: { host: string; port: number },
  metrics: Metrics,
  isReady: () => boolean,
): Promise<{ port: number; close(): void }> {
  const server = createServer((request, response) => {
    const reply = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(body)
    }
    const [path] = (request.url ?? '').split('?')
    if (path === '/metrics')
      void metrics.registry.metrics().then((text) => reply(200, text, metrics.registry.contentType))
    else if (path === '/readyz' && !isReady()) reply(503, 'not ready\n')
    else if (path === '/healthz' || path === '/readyz') reply(200, 'ok\n')
    else reply(404, 'not found\n')
  })
  try {
    await once(server.listen(address), 'listening')
  } catch (error) {
    throw new Refusal(
      `Cannot listen on ${address.host}:${address.port}: ${messageOf(error)}. Pass another --listen.`,
      'bad-option',
    )
  }
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() }
}
