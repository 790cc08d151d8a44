import type { z } from 'zod';
import type { SimulatedReply } from '../cloud.ts';

/** Thrown anywhere below the handler, which turns it into Hetzner's error body. */
export class Refusal extends Error {
  readonly reply: SimulatedReply;

  constructor(status: number, code: string, message: string, details: object | null = null) {
    super(message);
    this.reply = { status, body: { error: { code, message, details } } };
  }
}

export function notFound(what: string): never {
  throw new Refusal(404, 'not_found', `${what} not found`);
}

export function invalid(field: string, why: string): never {
  const fields = [{ name: field, messages: [why] }];
  throw new Refusal(422, 'invalid_input', `invalid input in field '${field}'`, { fields });
}

export function parseBody<Body>(schema: z.ZodType<Body>, text: string): Body {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw new Refusal(400, 'json_error', 'invalid JSON');
  }
  const { data, error } = schema.safeParse(json);
  return error ? invalid(String(error.issues[0]?.path[0] ?? 'body'), error.issues[0]?.message ?? '') : data;
}
