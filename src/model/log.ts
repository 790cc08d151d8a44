/** Only plain values: SDK error objects carry credentials and bootstrap data, so no object can be logged. */
export type LogFields = Record<string, string | number | boolean | undefined>;

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (fields: LogFields, message: string) => void>;

const ignore = (): void => {};
export const silentLog: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
