import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { delimiter, dirname, join, resolve } from 'node:path';
import { homedir } from 'node:os';
import { z } from 'zod';
import { type Clock, systemClock } from '../model/clock.ts';
import { messageOf } from '../model/log.ts';
import { KubeError } from './api.ts';
import type { Connection, KubeCredentials } from './connection.ts';
import type { Kubeconfig, Selection } from './kubeconfig-format.ts';
import { bearer, fromBase64, parseKubeconfig, selectContext } from './kubeconfig-format.ts';

const REREAD_MS = 60_000;

/** Where a connection is looked for when no file is named. */
export interface Surroundings {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly home: string;
  readonly serviceAccountDir: string;
  readonly clock: Clock;
}

const processSurroundings = (): Surroundings => ({
  env: process.env,
  get home() {
    return homedir();
  },
  serviceAccountDir: '/var/run/secrets/kubernetes.io/serviceaccount',
  clock: systemClock,
});

const read = async (path: string | null | undefined): Promise<string | undefined> =>
  path ? readFile(path, 'utf8') : undefined;

/** The kubelet rotates a pod's token, and others rotate certificate files. A failed read keeps the last one. */
async function rereading(load: () => Promise<KubeCredentials>, clock: Clock): Promise<() => Promise<KubeCredentials>> {
  let credentials = await load();
  let loadedAt = clock.now();
  return async () => {
    if (Math.abs(clock.now() - loadedAt) >= REREAD_MS) {
      loadedAt = clock.now();
      credentials = await load().catch(() => credentials);
    }
    return credentials;
  };
}

async function inCluster(host: string, { env, serviceAccountDir, clock }: Surroundings): Promise<Connection> {
  const file = (name: string): Promise<string> => readFile(join(serviceAccountDir, name), 'utf8');
  const load = async (): Promise<KubeCredentials> => ({
    ca: await file('ca.crt'),
    headers: { authorization: bearer(await file('token')) },
  });
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT ?? 443}`,
    namespace: (await file('namespace')).trim(),
    proxy: false,
    credentials: await rereading(load, clock),
  };
}

/** Paths in a kubeconfig are relative to that file. */
async function readKubeconfig(path: string): Promise<Kubeconfig> {
  const source = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new Error(`Cannot read the kubeconfig ${path}: ${messageOf(error)}`);
  });
  const config = parseKubeconfig(source, `The kubeconfig ${path}`);
  const absolute = (file: string | null | undefined): string | undefined =>
    file ? resolve(dirname(path), file) : undefined;
  for (const { cluster } of config.clusters ?? []) {
    cluster['certificate-authority'] = absolute(cluster['certificate-authority']);
  }
  for (const { user } of config.users ?? []) {
    if (!user) continue;
    for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const) user[field] = absolute(user[field]);
    if (user.exec?.command.includes('/')) user.exec.command = resolve(dirname(path), user.exec.command);
  }
  return config;
}

const PluginResult = z.object({
  cert: z.coerce.string().optional(),
  key: z.coerce.string().optional(),
  headers: z.object({ Authorization: z.string().optional() }).optional(),
});

/** Credential plugins are all that the large official client is loaded for. It caches what they return. */
async function withPlugin(
  { cluster, user, server }: Selection,
  base: () => Promise<KubeCredentials>,
): Promise<() => Promise<KubeCredentials>> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server, caData: cluster['certificate-authority-data'] ?? undefined, skipTLSVerify: false },
    { name: 'user', exec: user.exec, authProvider: user['auth-provider'] },
  );
  return async () => {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options).catch((error: unknown) => {
      throw new KubeError(0, `The kubeconfig's credential plugin failed: ${messageOf(error).trim()}`);
    });
    const [own, { cert, key, headers }] = [await base(), PluginResult.parse(options)];
    const authorization = headers?.Authorization;
    return { ca: own.ca, cert: cert ?? own.cert, key: key ?? own.key, headers: { ...own.headers, authorization } };
  };
}

async function fromFiles(paths: readonly string[], context: string | undefined, clock: Clock): Promise<Connection> {
  const configs = await Promise.all(paths.map(readKubeconfig));
  const selection = selectContext(configs, `The kubeconfig ${paths.join(delimiter)}`, context);
  const { cluster, user, server, namespace } = selection;
  const load = async (): Promise<KubeCredentials> => ({
    ca: fromBase64(cluster['certificate-authority-data']) ?? (await read(cluster['certificate-authority'])),
    cert: fromBase64(user['client-certificate-data']) ?? (await read(user['client-certificate'])),
    key: fromBase64(user['client-key-data']) ?? (await read(user['client-key'])),
    headers: {
      authorization: bearer((await read(user.tokenFile)) ?? user.token),
      'impersonate-user': user.as || undefined,
      'impersonate-group': user['as-groups'] ?? undefined,
    },
  });
  const credentials = await rereading(load, clock);
  return {
    server,
    namespace,
    serverName: cluster['tls-server-name'] || undefined,
    insecure: cluster['insecure-skip-tls-verify'] ?? false,
    proxy: cluster['proxy-url'] || undefined,
    credentials: user.exec || user['auth-provider'] ? await withPlugin(selection, credentials) : credentials,
  };
}

/** The user's or the controller's own connection: the named file, KUBECONFIG, the pod's, or ~/.kube/config. */
export async function loadConnection(
  { kubeconfig, context }: { readonly kubeconfig?: string; readonly context?: string } = {},
  surroundings: Surroundings = processSurroundings(),
): Promise<Connection> {
  const { env, clock } = surroundings;
  if (kubeconfig) return fromFiles([kubeconfig], context, clock);
  if (env.KUBECONFIG) {
    const paths = env.KUBECONFIG.split(delimiter).filter((path) => existsSync(path));
    if (paths.length === 0) throw new Error(`KUBECONFIG names no file that exists: ${env.KUBECONFIG}`);
    return fromFiles(paths, context, clock);
  }
  if (env.KUBERNETES_SERVICE_HOST && !context && existsSync(join(surroundings.serviceAccountDir, 'token'))) {
    return inCluster(env.KUBERNETES_SERVICE_HOST, surroundings);
  }
  const usual = join(surroundings.home, '.kube', 'config');
  if (existsSync(usual)) return fromFiles([usual], context, clock);
  throw new Error(`No cluster to connect to: pass --kubeconfig, set KUBECONFIG, or create ${usual}`);
}
