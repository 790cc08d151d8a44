import { globSync, lstatSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { OutputFile } from '../terraform/import.ts';
import { systemMessage } from './input.ts';

/** Writes all the files or none: each is first written aside, and moved into place once all have been. */
export function writeFolder(folder: string, files: readonly OutputFile[], overwrite: boolean): void {
  const made: string[] = [];
  const makeFolder = (path: string, mode?: number): void => {
    const first = mkdirSync(path, { recursive: true, mode });
    if (first) made.push(first);
  };
  const aside = new Map<string, string>();
  let current = folder;
  try {
    for (const { path, text } of files) refuseToLose((current = join(folder, path)), text, overwrite);
    makeFolder((current = folder));
    const moves = files.map(({ path, text, secret }) => {
      current = join(folder, path);
      const parent = dirname(current);
      makeFolder(parent, secret ? 0o700 : undefined);
      const staging = aside.get(parent) ?? mkdtempSync(join(parent, '.import-'));
      aside.set(parent, staging);
      const from = join(staging, basename(path));
      writeFileSync(from, text, { mode: secret ? 0o600 : undefined });
      return { from, to: current };
    });
    for (const { from, to } of moves) renameSync(from, (current = to));
  } catch (error) {
    for (const path of made) rmSync(path, { recursive: true, force: true });
    throw new Error(`${current}: ${systemMessage(error)}`, { cause: error });
  } finally {
    for (const path of aside.values()) rmSync(path, { recursive: true, force: true });
  }
}

function refuseToLose(path: string, text: string, overwrite: boolean): void {
  const existing = lstatSync(path, { throwIfNoEntry: false });
  if (existing?.isDirectory()) throw new Error('is a folder, so nothing was written');
  if (!existing || overwrite) return;
  if (basename(path) === '.gitignore' && readFileSync(path, 'utf8') === text) return;
  throw new Error('already exists, so nothing was written; use --force to overwrite, or another --out');
}

/** The files that `kubectl apply -f` would read from a subfolder, beside those about to be written. */
export function leftovers(folder: string, subfolder: string, files: readonly OutputFile[]): string[] {
  const written = new Set(files.map(({ path }) => join(folder, path)));
  return globSync('{*,.*}.{yaml,yml,json}', { cwd: join(folder, subfolder) })
    .map((name) => join(folder, subfolder, name))
    .filter((path) => !written.has(path))
    .sort();
}
