import type { ImportedPool } from './pools.ts';

export interface BootstrapFile {
  readonly path: string;
  readonly bytes: Buffer;
  /** Omitted: every pool whose hash the file matches. */
  readonly pool?: string;
}

function matchesHash({ bootstrap: { hashes } }: ImportedPool, bytes: Buffer): boolean {
  return hashes?.values.includes(hashes.of(bytes)) ?? false;
}

/** Shells and editors change line ends, and the user cannot see it. */
function likelyCause(pools: readonly ImportedPool[], bytes: Buffer): string {
  const text = bytes.toString();
  const repairs = {
    'remove its final newline': text.replace(/\r?\n$/, ''),
    'add a final newline': `${text}\n`,
    'save it with LF line ends and no byte-order mark': text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n'),
  };
  const found = Object.entries(repairs).find(([, fixed]) =>
    pools.some((pool) => matchesHash(pool, Buffer.from(fixed))),
  );
  return found?.[0] ?? 'render it again as Terraform did, or leave it out and make the Secret yourself';
}

/** Each pool's bootstrap data, by pool name, from the state or from a file that is checked against the state. */
export function bootstrapData(pools: readonly ImportedPool[], files: readonly BootstrapFile[]): Map<string, Buffer> {
  const data = new Map(pools.flatMap(({ name, bootstrap }) => (bootstrap.bytes ? [[name, bootstrap.bytes]] : [])));
  for (const file of files) {
    for (const { name } of recipients(pools, file)) {
      if (data.get(name)?.equals(file.bytes) === false) {
        throw new Error(`${file.path} differs from the bootstrap data that ${name} already has`);
      }
      data.set(name, file.bytes);
    }
  }
  return data;
}

function recipients(pools: readonly ImportedPool[], { path, bytes, pool }: BootstrapFile): ImportedPool[] {
  if (bytes.length === 0) throw new Error(`${path} is empty`);
  const meant = pools.filter(({ name, bootstrap }) => (pool === undefined ? bootstrap.hashes : name === pool));
  if (meant.length === 0) {
    const cause = pool === undefined ? 'the state holds no hash to match it with' : `there is no pool ${pool}`;
    throw new Error(
      `${path}: ${cause}; use --bootstrap POOL=FILE with one of ${pools.map(({ name }) => name).join(', ')}`,
    );
  }
  const accepted = meant.filter((each) => !each.bootstrap.hashes || matchesHash(each, bytes));
  if (accepted.length === 0) {
    const names = meant.map(({ name }) => name).join(', ');
    throw new Error(`${path} does not match the hash of the bootstrap data of ${names}: ${likelyCause(meant, bytes)}`);
  }
  return accepted;
}
