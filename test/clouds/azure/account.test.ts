import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createAzure } from '../../../src/clouds/azure/index.ts';
import { CloudError } from '../../../src/model/errors.ts';
import { FEDERATED_TOKEN } from '../../../src/sandbox/simulated/azure/index.ts';
import { BOOTSTRAP, DrivenPool } from '../../support/driven-pool.ts';
import { running, SET, SETTINGS, SPEC, withAzure, world } from './world.ts';

describe('signing in', () => {
  it('uses a token file, and reads it again for each new token', async () => {
    const directory = mkdtempSync(join(tmpdir(), 'azure-'));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    const { harness, simulated, clock } = world();
    const { tenantID, clientID } = simulated.credentials;
    const identity = { tenantID: tenantID!, clientID: clientID!, tokenFile: join(directory, 'token') };
    const cloud = createAzure(harness.context, { ...SETTINGS, identity });
    const pool = new DrivenPool(harness, cloud, { spec: SPEC, credentials: 'ambient' });
    await expect(pool.observe()).rejects.toMatchObject({ kind: 'denied', message: expect.stringContaining('ENOENT') });
    writeFileSync(identity.tokenFile, `${FEDERATED_TOKEN}\n`);
    await pool.settle(1);
    writeFileSync(identity.tokenFile, 'untrusted');
    await pool.observe();
    await clock.advance(3_000_000);
    await expect(pool.observe()).rejects.toMatchObject({
      kind: 'denied',
      message: expect.stringContaining('AADSTS700211'),
    });
  });

  it('says when the controller has no identity of its own', () => {
    expect(() => world().newPool({ credentials: 'ambient' })).toThrow('no Azure workload identity');
  });

  it('tells an unknown tenant from an outage', async () => {
    const { pool, newPool, harness, simulated } = world();
    const stranger = newPool({ credentials: { secret: { ...simulated.credentials, tenantID: 'nobody.invalid' } } });
    await expect(stranger.observe()).rejects.toMatchObject({
      kind: 'denied',
      message: expect.stringContaining('AADSTS90002'),
    });
    harness.setFaults({ kind: 'outage' });
    await expect(pool.observe()).rejects.toMatchObject({ kind: 'transient' });
  });
});

describe('secrets', () => {
  it('are not in a message that echoes the request', async () => {
    const { pool, tamper } = world();
    const encoded = Buffer.from(BOOTSTRAP).toString('base64');
    const message = `The values '${encoded}' and '${encoded.slice(0, 52)}...' of ${SET} are invalid.`;
    tamper(/^PUT/, () => ({ status: 400, body: { error: { code: 'InvalidParameter', message } } }));
    await expect(pool.pass(1)).rejects.toMatchObject({
      kind: 'invalid',
      message: `InvalidParameter: The values '[hidden]' and '[hidden]...' of ${SET} are invalid.`,
    });
  });

  it('are not in a message that quotes a short piece of the request', async () => {
    const { pool, tamper } = world();
    const message = `The value '${Buffer.from(BOOTSTRAP).toString('base64').slice(20, 50)}' is invalid.`;
    tamper(/^PUT/, () => ({ status: 400, body: { error: { code: 'InvalidParameter', message } } }));
    await expect(pool.pass(1)).rejects.toThrow("The value '[hidden]' is invalid.");
  });

  it('do not follow a link to another origin', async () => {
    const { pool, tamper, harness } = await running(1);
    tamper(/virtualMachines$/, (reply) => ((reply.body.nextLink = 'https://other.invalid/next'), reply));
    await expect(pool.observe()).rejects.toThrow('Refusing to follow');
    expect(new Set(harness.calls.map(({ url }) => url.origin))).toEqual(new Set([SETTINGS.endpoint]));
  });
});

describe('budgets', () => {
  it("honours Retry-After for all of an account's pools", async () => {
    const { pool, newPool, harness, clock } = await running(1);
    const other = newPool({ spec: withAzure({ scaleSet: 'other' }) });
    harness.setFaults({ kind: 'throttle' });
    await expect(pool.observe()).rejects.toMatchObject({ kind: 'throttled', retryAfterMs: 5000 });
    harness.setFaults();
    const calls = harness.calls.length;
    await expect(other.observe()).rejects.toMatchObject({ kind: 'throttled' });
    expect(harness.calls).toHaveLength(calls);
    await clock.advance(5000);
    expect((await other.observe()).ownership).toBe('absent');
  });

  it("lets other pools go on when someone has used up one scale set's updates", async () => {
    const { pool, newPool, arm } = await running(1);
    for (let count = 0; count < 12; count++) arm('PATCH', SET, {});
    await expect(pool.add(1)).rejects.toMatchObject({ kind: 'throttled' });
    expect((await newPool({ spec: withAzure({ scaleSet: 'other' }) }).observe()).ownership).toBe('absent');
  });

  it('polls with the list, and reads the scale set and the autoscale settings seldom', async () => {
    const { pool, harness, clock } = await running(20);
    await clock.advance(60_000);
    harness.calls.length = 0;
    for (let poll = 0; poll < 60; poll++) {
      await clock.advance(10_000);
      await pool.observe(true);
    }
    const counts = Object.entries(Object.groupBy(harness.calls, ({ url }) => url.pathname.split('/').at(-1)!));
    expect(Object.fromEntries(counts.map(([name, calls]) => [name, calls!.length]))).toEqual({
      virtualMachines: 60,
      workers: 20,
      autoscalesettings: 10,
    });
  });

  it('is never throttled by Azure, however quickly it is asked to look and to grow', async () => {
    const { pool, harness, machines } = await running(1);
    for (let size = 2; size <= 20; size++) await pool.settle(size);
    expect(machines()).toHaveLength(20);
    expect(harness.calls.filter(({ status }) => status === 429)).toEqual([]);
  });

  it('stretches polling so that 90 pools spend under a quarter of the reads', async () => {
    const { newPool, harness, clock } = await running(0);
    const pools = Array.from({ length: 90 }, (_, index) => newPool({ spec: withAzure({ scaleSet: `s${index}` }) }));
    for (const pool of pools) await pool.settle(0);
    expect(pools[0]!.driver.pollIntervalMs(10_000)).toBe(10_000);
    let intervalMs = 0;
    for (let round = 0; round < 6; round++) {
      if (round === 4) harness.calls.length = 0;
      for (const pool of pools) {
        intervalMs = pool.driver.pollIntervalMs(10_000);
        await pool.observe(true);
      }
      await clock.advance(intervalMs);
    }
    expect(harness.calls.length / ((2 * intervalMs) / 1000)).toBeLessThan(25 / 4);
  });
});

describe('absence', () => {
  it.each([
    ['a proxy', '<html>Not Found</html>'],
    ['a subscription that is out of sight', { error: { code: 'SubscriptionNotFound', message: 'Not found.' } }],
  ])('is not proved by a 404 from %s', async (_, body) => {
    const { pool, tamper } = await running(2);
    tamper(/^GET \/subscriptions/, () => ({ status: 404, body }));
    await expect(pool.observe()).rejects.toBeInstanceOf(CloudError);
  });

  it('of a VM is proved when Azure calls its instance id inactive', async () => {
    const { pool, tamper, simulated, ids } = await running(2);
    const message = 'The provided instanceId 0 is not an active Virtual Machine Scale Set VM instanceId.';
    const inactive = { status: 400, body: { error: { code: 'InvalidParameter', message } } };
    tamper(/virtualMachines\/\d+$/, (reply) => (reply.status === 404 ? inactive : reply));
    simulated.vanish(ids[0]!);
    expect((await pool.read()).machines.map(({ id }) => id)).toEqual([ids[1]]);
  });
});
