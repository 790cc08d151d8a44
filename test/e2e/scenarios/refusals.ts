import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import type { CloudName } from '../../../src/api/spec.ts';
import { CLOUDS } from '../support/clouds.ts';
import { eventually } from '../support/cluster.ts';
import type { Rig } from '../support/rig.ts';

/** Well-formed credentials that the cloud does not know. */
export async function wrongCredentials(rig: Rig, cloud: CloudName, word: string) {
  const right = await rig.secret('default', cloud);
  if (cloud === 'azure') return { ...right, clientSecret: word };
  if (cloud === 'hetzner') return { token: word.padEnd(64, '0') };
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const key = { private_key_id: word, private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }) };
  return { 'credentials.json': JSON.stringify({ ...JSON.parse(right['credentials.json']), ...key }) };
}

const CLOUDS_WORDS = {
  azure: 'Invalid client secret',
  gcp: 'Invalid JWT Signature',
  hetzner: /unauthorized|authenticate/i,
};

export function refusals(rig: Rig) {
  test('a malformed pool is refused at apply, with the field and the cause', async () => {
    const spot = rig.pool('malformed-spot', 'hetzner', { spot: true });
    const typo = rig.pool('malformed-typo', 'gcp', { replica: 3 });
    const refusal = await rig.apply(spot.manifest, typo.manifest).catch((error) => error.stderr);
    expect(refusal).toMatch(/"malformed-spot" is invalid: spec\.spot: .*Hetzner/);
    expect(refusal).toContain('unknown field "spec.replica"');
  });

  test.each(CLOUDS)(
    '%s: missing, then wrong credentials are reported, and right ones are all it takes',
    async (cloud) => {
      const name = `locked-${cloud}`;
      const pool = rig.pool(name, cloud, { replicas: 1, credentialsRef: { name } });
      await pool.create();
      expect(await pool.reports('SecretNotFound')).toContain(name);

      await rig.putSecret('default', name, await wrongCredentials(rig, cloud, 'wrong'));
      expect(await pool.reports('AccessDenied')).toMatch(CLOUDS_WORDS[cloud]);
      expect(pool.condition('Stalled')?.status).toBe('True');
      const warning = expect.objectContaining({ type: 'Warning', reason: 'AccessDenied' });
      await eventually(async () => expect(await pool.events()).toContainEqual(warning));

      await rig.putSecret('default', name, await rig.secret('default', cloud));
      await pool.settles(1);
      await pool.delete();
    },
  );

  test("an untrusted namespace gets neither the controller's identity nor its Nodes", async () => {
    const ambient = { replicas: 1, credentialsRef: null };
    const trusted = rig.pool('trusted-identity', 'gcp', ambient);
    await trusted.create();
    await trusted.settles(1);

    await rig.namespace('tenant');
    const identity = rig.pool('tenant/tenant-identity', 'gcp', ambient, { node: { track: false } });
    const nodes = rig.pool('tenant/tenant-nodes', 'hetzner', { replicas: 1, node: { labels: { taken: 'yes' } } });
    await Promise.all([identity.create(), nodes.create()]);
    expect(await identity.reports('NamespaceNotTrusted')).toContain("the controller's cloud identity");
    expect(await nodes.reports('NamespaceNotTrusted')).toContain("the controller's own Nodes");
    await Promise.all([identity.delete(), nodes.delete(), trusted.delete()]);
    expect([...identity.everMade, ...nodes.everMade]).toEqual([]);
  });
}
