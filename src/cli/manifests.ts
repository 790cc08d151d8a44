import { readdir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { type FieldPath, isObject, pathText } from '../api/check.ts';
import { checkManifest, type PoolManifest } from '../api/manifest.ts';
import { inputName, readText, systemMessage } from './input.ts';
import { parseYamlDocuments, type Position, type YamlDocument } from './yaml-documents.ts';

const MANIFEST_LIMIT_MIB = 8;

export interface Place extends Position {
  readonly file: string;
}

export interface ManifestProblem extends Place {
  readonly field?: string;
  readonly message: string;
}

export interface SecretManifest {
  readonly name: string;
  readonly namespace?: string;
  /** `data` decoded, with `stringData` over it. */
  readonly data: Readonly<Record<string, Uint8Array>>;
}

export interface Manifests {
  /** `metadata.namespace` is set only where the file sets it. */
  readonly pools: (PoolManifest & Place)[];
  readonly secrets: SecretManifest[];
}

interface Findings extends Manifests {
  readonly problems: ManifestProblem[];
}

/** The valid, defaulted pools and the Secrets in files, folders and `-`. Throws on the first problem. */
export async function readPoolManifests(paths: readonly string[]): Promise<Manifests> {
  const { pools, secrets, problems } = await checkManifests(paths);
  const [first, ...others] = problems;
  if (!first) return { pools, secrets };
  const more = others.length > 0 ? ` (and ${others.length} more, which workerpool validate lists)` : '';
  throw new Error(problemText(first) + more);
}

export function problemText({ file, line, column, field, message }: ManifestProblem): string {
  return `${file}:${line}:${column}: ${field ? `${field}: ` : ''}${message}`;
}

/** Finds every problem. Objects of other kinds are passed over. Throws if a file is unreadable or none has a pool. */
export async function checkManifests(paths: readonly string[]): Promise<Findings> {
  const findings: Findings = { pools: [], secrets: [], problems: [] };
  const files = (await Promise.all(paths.map(filesIn))).flat();
  for (const path of new Map(files.map((file) => [resolve(file), file])).values()) {
    const file = inputName(path);
    for (const document of parseYamlDocuments(await readText(path, MANIFEST_LIMIT_MIB))) {
      findings.problems.push(...document.errors.map((error) => ({ file, ...error })));
      for (const [prefix, object] of objectsIn(document)) {
        examine(object, (field) => ({ file, ...document.locate([...prefix, ...field]) }), findings);
      }
    }
  }
  findings.problems.push(...namesakes(findings.pools));
  if (findings.pools.length + findings.problems.length === 0) {
    throw new Error(`no WorkerPool in ${paths.map(inputName).join(', ')}`);
  }
  return findings;
}

async function filesIn(path: string): Promise<string[]> {
  if (path === '-') return [path];
  try {
    if (!(await stat(path)).isDirectory()) return [path];
    const files = await manifestsUnder(path);
    return files.sort();
  } catch (error) {
    throw new Error(`${path}: ${systemMessage(error)}`, { cause: error });
  }
}

async function manifestsUnder(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) files.push(...(await manifestsUnder(join(folder, entry.name))));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(join(folder, entry.name));
  }
  return files;
}

/** The document itself, or the items of a list such as `kubectl get -o yaml` prints. */
function objectsIn({ value }: YamlDocument): [FieldPath, unknown][] {
  if (!isObject(value) || !Array.isArray(value.items)) return [[[], value]];
  return value.items.map((item: unknown, index) => [['items', index], item]);
}

/** Generous, so that a pool with a misspelt or missing kind is refused and not passed over. */
function meantAsPool(object: unknown): boolean {
  if (Array.isArray(object)) return object.some((item) => isObject(item) && meantAsPool(item));
  if (!isObject(object)) return false;
  const { apiVersion, kind, spec } = object;
  if (typeof apiVersion === 'string' && /^workerpool/i.test(apiVersion)) return true;
  return (
    (typeof kind === 'string' && /^workerpool$/i.test(kind)) ||
    (isObject(spec) && 'machineType' in spec && 'bootstrap' in spec)
  );
}

const secretSchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string().nullish() }),
  data: z.record(z.string(), z.string().nullable()).nullish(),
  stringData: z.record(z.string(), z.string().nullable()).nullish(),
});

function examine(object: unknown, locate: (field: FieldPath) => Place, findings: Findings): void {
  const report = (path: FieldPath, message: string): void => {
    findings.problems.push({ ...locate(path), field: pathText(path), message });
  };
  if (meantAsPool(object)) {
    const { pool, violations } = checkManifest(object);
    for (const { path, message } of violations) report(path, message);
    if (pool) findings.pools.push({ ...pool, ...locate([]) });
  } else if (isObject(object) && object.kind === 'Secret' && object.apiVersion === 'v1') {
    const { data: secret, error } = secretSchema.safeParse(object);
    for (const { path, message } of error?.issues ?? []) report(path.map(String), message);
    if (!secret) return;
    const decode = (values: typeof secret.data, encoding: BufferEncoding): [string, Buffer][] =>
      Object.entries(values ?? {}).map(([key, value]) => [key, Buffer.from(value ?? '', encoding)]);
    findings.secrets.push({
      name: secret.metadata.name,
      namespace: secret.metadata.namespace || undefined,
      data: Object.fromEntries([...decode(secret.data, 'base64'), ...decode(secret.stringData, 'utf8')]),
    });
  }
}

/** kubectl would apply both, and the later would silently win. */
function namesakes(pools: Manifests['pools']): ManifestProblem[] {
  const byName = Map.groupBy(pools, ({ metadata }) => `${metadata.namespace ?? ''}/${metadata.name}`);
  return [...byName.values()].flatMap(([first, ...others]) =>
    others.map(({ file, line, column, metadata }) => ({
      file,
      line,
      column,
      field: 'metadata.name',
      message: `the pool ${metadata.name} is also defined at ${first?.file}:${first?.line}`,
    })),
  );
}
