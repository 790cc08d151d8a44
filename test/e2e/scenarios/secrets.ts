import { expect, test } from 'vitest';
import { KIND } from '../../../src/api/names.ts';
import { CREDENTIALS, FEDERATED_TOKEN } from '../../../src/sandbox/simulated/azure/login.ts';
import { GCP_SUBJECT_TOKEN } from '../../../src/sandbox/simulated/gcp/auth.ts';
import { CLOUDS } from '../support/clouds.ts';
import type { LocalController } from '../support/local-controller.ts';
import { each } from '../support/pool.ts';
import { NO_ELECTION, type Rig } from '../support/rig.ts';
import { wrongCredentials } from './refusals.ts';
import { kubeconfigFor } from './two-clusters.ts';

export const MARKER = 'xq7marker4zk9planted';

/** How the access tokens of the simulated clouds begin. */
const ACCESS_TOKENS = ['ya29.sandbox', Buffer.from('{"typ":"JWT","alg":"RS256"}').toString('base64url')];

const keyLineOf = (credentials: Record<string, string>): string[] =>
  credentials['credentials.json'] ? [JSON.parse(credentials['credentials.json']).private_key.split('\n')[5]] : [];

/** The text, and what shows of it in base64 wherever in a value it begins. */
const formsOf = (text: string) => [text, ...[0, 1, 2].map((skip) => btoa(text.slice(skip)).slice(0, -4))];

export function identity(rig: Rig) {
  test("pools without credentials use the chart's workload identity, through its token files", async () => {
    const { tenantID, clientID } = CREDENTIALS;
    const provider = 'projects/1/locations/global/workloadIdentityPools/clusters/providers/main';
    await rig.release('federated', {
      ...NO_ELECTION,
      azure: { workloadIdentity: { tenantID, clientID } },
      gcp: { workloadIdentity: { provider, serviceAccount: 'workerpool@demo-project.iam.gserviceaccount.com' } },
    });
    const pools = (['azure', 'gcp'] as const).map((cloud) =>
      rig.pool(`federated/federated-${cloud}`, cloud, { replicas: 1, credentialsRef: null }),
    );
    await each(pools, (pool) => pool.create());
    await each(pools, (pool) => pool.settles(1));
    await each(pools, (pool) => pool.delete());
  });
}

/** Leads Secrets that hold the marker down the paths on which they are refused. */
export function badSecrets(rig: Rig, planted: string[]) {
  async function refused(name: string, cloud, field: string, values: Record<string, string>, reason: string) {
    const reference = {
      credentials: { credentialsRef: { name } },
      bootstrap: { bootstrap: { secretRef: { name }, substitute: true } },
      kubeconfig: { replicas: 0, node: { kubeconfigRef: { name } } },
    }[field];
    await rig.putSecret('default', name, values);
    const pool = rig.pool(name, cloud, { replicas: 1 }, reference!);
    await pool.create();
    await pool.reports(reason);
    await pool.edit({ deletionPolicy: 'Orphan' });
    return pool;
  }

  test('Secrets of every kind that are wrong in every way stall their pools', async () => {
    const wrong = await Promise.all(CLOUDS.map((cloud) => wrongCredentials(rig, cloud, MARKER)));
    planted.push(...wrong.flatMap(keyLineOf));
    const pools = await Promise.all([
      ...CLOUDS.map((cloud, index) => refused(`denied-${cloud}`, cloud, 'credentials', wrong[index], 'AccessDenied')),
      refused('swapped', 'azure', 'credentials', { ...CREDENTIALS, clientID: MARKER }, 'CredentialsInvalid'),
      refused(
        'garbled',
        'gcp',
        'credentials',
        { 'credentials.json': `{"private_key": ${MARKER}` },
        'CredentialsInvalid',
      ),
      refused('multiline', 'hetzner', 'credentials', { token: `${MARKER}\n${MARKER}` }, 'CredentialsInvalid'),
      refused('oversized', 'hetzner', 'bootstrap', { value: MARKER.repeat(2000) }, 'BootstrapTooLarge'),
      refused('placeholder', 'gcp', 'bootstrap', { value: `${MARKER} ((wp.typo)) ${MARKER}` }, 'UnknownPlaceholder'),
      refused('unparsed', 'hetzner', 'kubeconfig', { value: `users: [{token: "${MARKER}` }, 'KubeconfigRefused'),
      refused(
        'password',
        'hetzner',
        'kubeconfig',
        { value: kubeconfigFor(rig, { password: MARKER }) },
        'KubeconfigRefused',
      ),
      refused(
        'revoked',
        'hetzner',
        'kubeconfig',
        { value: kubeconfigFor(rig, { token: MARKER }) },
        'ClusterUnreachable',
      ),
    ]);
    await each(pools, (pool) => pool.delete());
  });
}

/** Records from now on, and returns the check to make at the end. */
export function watchForLeaks(rig: Rig<LocalController>, planted: string[]) {
  const statuses: string[] = [];
  rig.onChange((object) => object?.kind === KIND && statuses.push(JSON.stringify(object)));
  return async () => {
    const metrics = await Promise.all([...rig.controllers.values()].map((controller) => controller.metrics()));
    const places = {
      log: await rig.logs(),
      events: JSON.stringify(await rig.view.get('/api/v1/events')),
      statuses: statuses.join('\n'),
      metrics: metrics.join('\n'),
    };
    // Each place does tell of the failures, and the marker did reach the clouds.
    expect(places.log).toContain('"level":"debug"');
    for (const text of [places.log, places.events, places.statuses]) expect(text).toContain('AccessDenied');
    expect(places.metrics).toMatch(/^workerpool_.*"hetzner"/m);
    const marked = [...rig.clouds.seen.values()].filter(({ userData }) => atob(userData).includes(MARKER));
    expect(new Set(marked.map(({ cloud }) => cloud))).toEqual(new Set(CLOUDS));

    const right = [CREDENTIALS.clientSecret, (await rig.secret('default', 'hetzner')).token];
    const issued = [FEDERATED_TOKEN, GCP_SUBJECT_TOKEN, ...ACCESS_TOKENS];
    const secrets = [MARKER, ...planted, ...right, ...keyLineOf(await rig.secret('default', 'gcp')), ...issued];
    const leaks = Object.entries(places).flatMap(([place, text]) =>
      secrets.flatMap(formsOf).flatMap((form) => (text.includes(form) ? [`${form} in ${place}`] : [])),
    );
    expect(leaks).toEqual([]);
  };
}
