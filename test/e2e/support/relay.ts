import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

export type Relay = Awaited<ReturnType<typeof openRelay>>;

/** Stands between a client and a loopback server, so that a test can cut their connections. */
export async function openRelay(target: string) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    sockets.add(client);
    const upstream = connect({ host: '127.0.0.1', port: Number(new URL(target).port), noDelay: true });
    pipeline(client, upstream, client, () => sockets.delete(client));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  /** Returns how many connections there were. */
  const cut = () => [...sockets].map((socket) => socket.destroy()).length;
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    cut,
    close() {
      server.close();
      cut();
    },
  };
}
