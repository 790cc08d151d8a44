import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { getSystemErrorMessage } from 'node:util';

export function inputName(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** The operating system's words for a failed file operation, without its call and path. */
export function systemMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return 'errno' in error && typeof error.errno === 'number' ? getSystemErrorMessage(error.errno) : error.message;
}

/** Reads a file, or standard input for `-`. */
export async function readBytes(path: string, limitMiB: number): Promise<Buffer> {
  const refuseAbove = (size: number): void => {
    if (size > limitMiB * 2 ** 20) throw new Error(`larger than the limit of ${limitMiB} MiB`);
  };
  try {
    if (path !== '-') refuseAbove((await stat(path)).size);
    const source: AsyncIterable<Buffer> = path === '-' ? process.stdin : createReadStream(path);
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of source) {
      refuseAbove((size += chunk.length));
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    throw new Error(`${inputName(path)}: ${systemMessage(error)}`, { cause: error });
  }
}

export async function readText(path: string, limitMiB: number): Promise<string> {
  const bytes = await readBytes(path, limitMiB);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${inputName(path)}: not UTF-8 text; if it is text in another encoding, save it as UTF-8`);
  }
}
