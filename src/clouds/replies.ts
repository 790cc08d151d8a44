import type { z } from 'zod';

export const HIDDEN = '[hidden]';

const LONGEST_MESSAGE = 1000;
const SHORTEST_LINE = 8;
const SHORTEST_PIECE = 12;

/** Undefined unless the text is JSON of this shape. */
export function parseJson<Schema extends z.ZodType>(schema: Schema, text: string): z.output<Schema> | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}

/** Shortens a cloud's words, and hides whatever they echo of a secret, be it whole, cut short or escaped. */
export function withoutEchoes(words: string, secrets: readonly string[]): string {
  const text = words.slice(0, LONGEST_MESSAGE);
  const characters = text.split('');
  for (let start = 0; start + SHORTEST_PIECE <= text.length; start++) {
    const piece = text.slice(start, start + SHORTEST_PIECE);
    if (secrets.some((secret) => secret.includes(piece))) characters.fill('\0', start, start + SHORTEST_PIECE);
  }
  return secrets
    .flatMap((secret) => secret.split('\n').map((line) => line.trim()))
    .filter((line) => line.length >= SHORTEST_LINE)
    .reduce((rest, line) => rest.replaceAll(line, '\0'), characters.join(''))
    .replaceAll(/\0+/g, HIDDEN);
}
