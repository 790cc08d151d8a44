import { createHash } from 'node:crypto';

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Twelve hex digits that depend on neither key order nor undefined members. Stored in clouds: never change it. */
export function digest(value: unknown): string {
  const bytes = value instanceof Uint8Array ? value : JSON.stringify(value, withSortedKeys);
  return createHash('sha256').update(bytes).digest('hex').slice(0, 12);
}
