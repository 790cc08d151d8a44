import { parseAllDocuments } from 'yaml';
import { z } from 'zod';

const text = z.string().nullish();
const Cluster = z.looseObject({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'proxy-url': text,
});
const User = z.looseObject({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-groups': z.array(z.string()).nullish(),
  exec: z.looseObject({ command: z.string() }).nullish(),
});
const Context = z.object({ cluster: z.string(), user: text, namespace: text });
const Kubeconfig = z.object({
  'current-context': text,
  clusters: z.array(z.object({ name: z.string(), cluster: Cluster })).nullish(),
  users: z.array(z.object({ name: z.string(), user: User.nullish() })).nullish(),
  contexts: z.array(z.object({ name: z.string(), context: Context })).nullish(),
});

export type Kubeconfig = z.infer<typeof Kubeconfig>;

export interface Selection {
  readonly cluster: z.infer<typeof Cluster>;
  readonly user: z.infer<typeof User>;
  readonly server: string;
  readonly namespace: string;
}

/** Errors give positions and never text, since the YAML library's own messages quote the source. */
export function parseKubeconfig(source: string, subject: string): Kubeconfig {
  const values = parseAllDocuments(source, { logLevel: 'silent', uniqueKeys: false }).map((document): unknown => {
    const [error] = document.errors;
    if (error) throw new Error(`${subject} is not valid YAML (line ${error.linePos?.[0].line ?? 1})`);
    try {
      const value: unknown = document.toJS();
      return value;
    } catch {
      throw new Error(`${subject} has YAML aliases that cannot be expanded`);
    }
  });
  const [value = {}, ...others] = values.filter((document) => document !== null);
  if (others.length > 0) throw new Error(`${subject} holds several YAML documents; keep one`);
  const parsed = Kubeconfig.safeParse(value);
  if (parsed.success) return parsed.data;
  const path = parsed.error.issues[0]?.path.join('.');
  throw new Error(path ? `${subject} has a missing or malformed ${path}` : `${subject} is not a YAML mapping`);
}

/** Among several files, the first that sets a value wins, as with kubectl. */
export function selectContext(configs: readonly Kubeconfig[], subject: string, wanted?: string): Selection {
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const name = wanted || configs.map((config) => config['current-context']).find(Boolean);
  const only = contexts.length === 1 ? contexts[0] : undefined;
  const context = (name ? contexts.find((entry) => entry.name === name) : only)?.context;
  if (!context) throw new Error(`${subject} has no ${wanted ? `context "${wanted}"` : 'usable current-context'}`);

  const cluster = configs.flatMap((config) => config.clusters ?? []).find((entry) => entry.name === context.cluster);
  const user = configs.flatMap((config) => config.users ?? []).find((entry) => entry.name === context.user);
  if (!cluster) throw new Error(`${subject} lacks the cluster that its context names`);
  if (context.user && !user) throw new Error(`${subject} lacks the user that its context names`);

  const url = URL.parse(cluster.cluster.server ?? '');
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw new Error(`${subject} needs a server of the form https://host:port`);
  }
  const server = url.origin + url.pathname.replace(/\/$/, '');
  return { cluster: cluster.cluster, user: user?.user ?? {}, server, namespace: context.namespace || 'default' };
}

export function fromBase64(data: string | null | undefined): string | undefined {
  return data ? Buffer.from(data, 'base64').toString() : undefined;
}

export function bearer(token: string | null | undefined): string | undefined {
  return token ? `Bearer ${token.trim()}` : undefined;
}
