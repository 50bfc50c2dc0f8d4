import { once } from 'node:events'
import type { Server as HttpServer } from 'node:http'
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net'
import { pipeline } from 'node:stream'

/** A proxy on loopback. Whatever it is asked for, it connects to one loopback port, so any name can stand for that. */
export interface Tunnel {
  /** With no scheme. */
  address: string
  asked: string[]
  close(): void
}

export async function serve(server: Server, asked: string[] = []): Promise<Tunnel> {
  const sockets: Socket[] = []
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () => [server.close(), sockets.forEach((socket) => socket.destroy())]
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, asked, close }
}

export function connectProxy(server: HttpServer, port: number): Promise<Tunnel> {
  const asked: string[] = []
  server.on('connect', ({ url, headers }, socket) => {
    const login = headers['proxy-authorization']?.replace(/^Basic (.*)/, (_, encoded) => `${atob(encoded)}@`)
    asked.push(`${login ?? ''}${url}`)
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {})
  })
  return serve(server, asked)
}

export function socksProxy(port: number): Promise<Tunnel> {
  const asked: string[] = []
  const greet = (socket: Socket) => {
    socket.write(Buffer.from([5, 0]))
    socket.once('data', (request: Buffer) => {
      const isName = request[3] === 3
      asked.push(isName ? request.subarray(5, -2).toString() : request.subarray(4, -2).join('.'))
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
      pipeline(socket, connect(port, '127.0.0.1'), socket, () => {})
    })
  }
  return serve(
    createServer((socket) => socket.once('data', () => greet(socket))),
    asked,
  )
}
