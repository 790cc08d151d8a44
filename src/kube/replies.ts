import { STATUS_CODES } from 'node:http';
import type { Dispatcher } from 'undici';
import { z } from 'zod';
import { KubeError } from './api.ts';

/** A workload cluster is whatever a tenant's kubeconfig names, so nothing that it sends may grow without bound. */
export const MAX_REPLY_BYTES = 64 * 2 ** 20;
const MAX_EVENT_CHARS = 8 * 2 ** 20;
const MAX_MESSAGE_CHARS = 1000;

const Coded = z.object({ code: z.number() });
const Status = z.object({
  kind: z.literal('Status'),
  message: z.string().optional(),
  details: z
    .object({
      causes: z.array(z.object({ reason: z.string().optional(), message: z.string().optional() })).optional(),
      retryAfterSeconds: z.number().optional(),
    })
    .optional(),
});

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a Secret.
    throw new KubeError(0, 'The API server sent a reply that is not JSON');
  }
}

/** Only a Status object's words are repeated: any other body comes from something that is no API server. */
export function errorOfStatus(body: unknown, httpStatus?: number, retryAfterHeader?: number): KubeError {
  const { message, details } = Status.safeParse(body).data ?? {};
  const status = httpStatus ?? Coded.safeParse(body).data?.code ?? 500;
  const seconds = retryAfterHeader || details?.retryAfterSeconds;
  const words = message?.slice(0, MAX_MESSAGE_CHARS) || `HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trim();
  return new KubeError(status, words, { causes: details?.causes, retryAfterMs: seconds ? seconds * 1000 : undefined });
}

export async function errorOfReply(reply: Dispatcher.ResponseData): Promise<KubeError> {
  const status = await jsonOrNothing(reply.body);
  return errorOfStatus(status, reply.statusCode, Number(reply.headers['retry-after']));
}

async function jsonOrNothing(body: AsyncIterable<Uint8Array>): Promise<unknown> {
  try {
    let text = '';
    for await (const part of decode(body)) if ((text += part).length > MAX_EVENT_CHARS) return undefined;
    return parseJson(text);
  } catch {
    return undefined;
  }
}

async function* decode(body: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of body) yield decoder.decode(chunk, { stream: true });
}

export async function* jsonLines(body: AsyncIterable<Uint8Array>): AsyncGenerator {
  let partial = '';
  for await (const text of decode(body)) {
    const lines = text.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    if (partial.length > MAX_EVENT_CHARS) throw new KubeError(0, 'The API server sent a watch event of over 8 MiB');
    for (const line of lines) if (line.trim()) yield parseJson(line);
  }
  if (partial.trim()) yield parseJson(partial);
}
