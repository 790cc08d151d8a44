import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Socket } from 'node:net';
import { z } from 'zod';

const CHANNEL = 'undici:client:sendHeaders';
const Sending = z.object({ socket: z.instanceof(Socket) });

/**
 * Lets no HTTP request leave the process, for a cloud or a cluster, unless `allowed` says so. A check made when a
 * request is asked for would not do: it may then wait for a connection, and the process may be paused meanwhile.
 * undici announces each request on this channel just before it writes the first byte. Returns a function that lifts it.
 */
export function fenceRequests(allowed: () => boolean): () => void {
  const check = (message: unknown): void => {
    if (!allowed()) Sending.parse(message).socket.destroy(new Error('this replica is no longer the leader'));
  };
  subscribe(CHANNEL, check);
  return () => unsubscribe(CHANNEL, check);
}
