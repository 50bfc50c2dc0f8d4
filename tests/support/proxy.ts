import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { Agent, request } from 'node:https'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import type { ControlPlane } from './control-plane.js'

export interface Exchange {
  method: string
  url: string
  /** Counts from 1. */
  number: number
  incoming: IncomingMessage
  outgoing: ServerResponse
  /** Sends the request on to the real server, and returns its reply without passing it back. */
  forward(url?: string): Promise<{ status: number; headers: IncomingMessage['headers']; body: Buffer }>
  reply(status: number, body: string | object, headers?: Record<string, string>): void
}

export async function listen(server: Server): Promise<{ url: string; close(): void }> {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { url, close: () => server.close().closeAllConnections() }
}

/** Stands in front of the real server. An interceptor that returns true has dealt with the request. */
export class FaultProxy {
  requests: { method: string; url: string; headers: IncomingMessage['headers'] }[] = []
  connections = 0
  intercept: (exchange: Exchange) => unknown = () => false
  url = ''
  kubeconfig = ''
  close = () => {}

  constructor(private readonly plane: ControlPlane) {}

  get writes() {
    return this.requests.filter(({ method }) => method !== 'GET')
  }

  reset() {
    Object.assign(this, { requests: [], connections: 0, intercept: () => false })
  }

  async start(): Promise<this> {
    const agent = new Agent({ keepAlive: true, ca: readFileSync(this.plane.caFile) })
    const server = createServer(
      (incoming, outgoing) => void this.serve(agent, incoming, outgoing).catch(() => outgoing.destroy()),
    )
    const { url, close } = await listen(server.on('connection', () => this.connections++))
    this.url = url
    this.kubeconfig = this.plane.writeKubeconfig({ cluster: { server: url } })
    this.close = () => [close(), agent.destroy()]
    return this
  }

  private async serve(agent: Agent, incoming: IncomingMessage, outgoing: ServerResponse) {
    const { method = '', url = '', headers } = incoming
    const number = this.requests.push({ method, url, headers })
    const body = await buffer(incoming)
    const forward: Exchange['forward'] = async (path = url) => {
      const [reply] = await once(request(this.plane.server + path, { method, headers, agent }).end(body), 'response')
      return { status: reply.statusCode, headers: reply.headers, body: await buffer(reply) }
    }
    const reply: Exchange['reply'] = (status, content, extra) => {
      outgoing.writeHead(status, extra).end(typeof content === 'string' ? content : JSON.stringify(content))
    }
    const exchange = { method, url, number, incoming, outgoing, forward, reply }
    if ((await this.intercept(exchange)) === true) return
    const real = await forward(exchange.url)
    outgoing.writeHead(real.status, real.headers).end(real.body)
  }
}
