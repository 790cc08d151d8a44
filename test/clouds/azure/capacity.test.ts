import { describe, expect, it } from 'vitest';
import { BOTH_WAYS, idsOf, running, SET, SPEC, withAzure, world } from './world.ts';

const SET_READ = /^GET .*\/workers$/;

describe.each(BOTH_WAYS)('holding the count, %s', (_, options) => {
  it('goes from nothing to 100 machines in two writes', async () => {
    const { harness, pool } = await running(100, SPEC, options);
    expect(pool.last!.machines).toHaveLength(100);
    expect(harness.writes).toHaveLength(2);
  });

  it('shrinks by 50 with one write and a handful of reads', async () => {
    const { harness, pool, machines } = await running(60, SPEC, options);
    harness.calls.length = 0;
    await pool.settle(10);
    expect(machines()).toHaveLength(10);
    expect(harness.writes).toHaveLength(1);
    expect(harness.calls.length).toBeLessThan(25);
  });

  it('refills evictions, though Azure lowers its own capacity and reuses the names', async () => {
    const { simulated, pool, machines, ids, arm } = await running(4, { ...SPEC, spot: true }, options);
    for (const id of ids.slice(0, 2)) simulated.evict(id);
    expect(arm('GET', SET).body.sku.capacity).toBe(2);
    expect(await pool.observe(true)).toMatchObject({ unsettled: undefined, incoming: 0, machines: { length: 2 } });
    await pool.settle(4);
    expect(machines().filter(({ id }) => !ids.includes(id))).toHaveLength(2);
  });

  it('judges a stopped machine by its power state', async () => {
    const { simulated, pool, ids } = await running(1, SPEC, options);
    simulated.stop(ids[0]!);
    expect((await pool.observe()).machines).toMatchObject([{ state: 'stopped' }]);
  });

  it('refills at once beside a deletion that termination notice holds', async () => {
    const { pool, machines, clock, ids } = await running(3, withAzure({ terminationNotice: true }), options);
    await pool.repeat(() => pool.pass(3, [ids[0]!]), 20_000);
    expect(
      machines()
        .map(({ state }) => state)
        .sort(),
    ).toEqual(['deleting', 'running', 'running', 'running']);
    await clock.advance(300_000);
    expect(idsOf(machines()).filter((id) => ids.includes(id))).toEqual(ids.slice(1));
  });

  it('never writes a capacity below the one that Azure reports', async () => {
    const { pool, tamper, harness, machines, ids } = await running(4, withAzure({ terminationNotice: true }), options);
    await pool.driver.remove(pool.target, pool.last!.machines.slice(0, 3));
    tamper(SET_READ, (reply) => ((reply.body.sku.capacity = 4), reply));
    await pool.read();
    const writes = harness.writes.length;
    expect(await pool.add(1)).toEqual({ added: 0 });
    expect(harness.writes).toHaveLength(writes);
    expect(idsOf(machines())).toEqual(ids);
  });

  it('holds when Azure briefly reports a capacity of 0', async () => {
    const { pool, tamper, harness } = await running(3, SPEC, options);
    tamper(SET_READ, (reply) => ((reply.body.sku.capacity = 0), reply));
    expect((await pool.observe()).unsettled).toBe('Azure reports a capacity of 0 and lists 3 VMs.');
    expect(await pool.add(1)).toEqual({ added: 0 });
    expect(harness.writes).toHaveLength(2);
  });

  it('does not undo a size that someone set after the last read', async () => {
    for (const pause of [0, 5000]) {
      const { pool, arm, clock, machines } = await running(2, SPEC, options);
      arm('PATCH', SET, { sku: { capacity: 9 } });
      await clock.advance(pause);
      await expect(pool.add(1)).rejects.toMatchObject({ kind: 'conflict' });
      expect(machines().filter(({ state }) => state !== 'deleting')).toHaveLength(9);
    }
  });

  it('writes no capacity after a restart while reads are throttled', async () => {
    const { pool, harness, restart } = await running(3, SPEC, options);
    restart();
    await pool.blueprint();
    harness.setFaults({ kind: 'throttle' });
    await expect(pool.observe()).rejects.toMatchObject({ kind: 'throttled' });
    await expect(pool.add(4)).rejects.toMatchObject({ name: 'CloudError' });
    expect(harness.writes).toHaveLength(2);
  });

  it('takes what fits a quota with one more write, and quotes the refusal', async () => {
    const { pool, harness, machines } = await running(1, SPEC, options);
    harness.setFaults({ kind: 'quota', limit: 8 });
    const refusal = { kind: 'quota', message: expect.stringContaining('Current Limit: 16') };
    expect(await pool.add(99)).toMatchObject({ added: 7, refusal });
    expect(machines()).toHaveLength(8);
    expect(harness.writes).toHaveLength(4);
  });

  it('replaces failed machines and keeps the scale set', async () => {
    const { pool, harness, arm, clock } = await running(1, SPEC, options);
    const { uniqueId } = arm('GET', SET).body.properties;
    harness.setFaults({ kind: 'failCreate' });
    await pool.add(1);
    await clock.advance(5000);
    expect(await pool.observe()).toMatchObject({
      machines: [{ state: 'running' }, { state: 'failed' }],
      failures: [{ write: 'add', failure: { message: expect.stringContaining('InternalExecutionError') } }],
    });
    expect((await pool.observe()).failures).toEqual([]);
    harness.setFaults();
    await pool.settle(2);
    expect(arm('GET', SET).body.properties.uniqueId).toBe(uniqueId);
  });

  it('counts a VM whose last operation failed, but which runs, as running', async () => {
    const { pool, tamper } = await running(1, SPEC, options);
    tamper(/virtualMachines$/, (reply) => ((reply.body.value[0].properties.provisioningState = 'Failed'), reply));
    expect((await pool.observe()).machines).toMatchObject([{ state: 'running' }]);
  });

  it('counts accepted machines that the list does not show yet', async () => {
    const { pool, harness } = await running(1, SPEC, options);
    harness.setFaults({ kind: 'staleRead' });
    await harness.clock.advance(10_000);
    await pool.observe();
    await pool.add(2);
    expect(await pool.observe()).toMatchObject({ incoming: 2, unsettled: undefined });
  });
});

describe('an old list that adds up', () => {
  async function swapped() {
    const made = await running(2);
    await made.clock.advance(10_000);
    const [departed] = (await made.pool.observe()).machines;
    made.harness.setFaults({ kind: 'staleRead' });
    return { ...made, departed: departed! };
  }

  it('does not get the heir of an instance id deleted', async () => {
    const { pool, simulated, arm, machines, departed } = await swapped();
    simulated.vanish(departed.id);
    arm('PATCH', SET, { sku: { capacity: 2 } });
    expect((await pool.read()).machines).toContainEqual(departed);
    await pool.driver.remove(pool.target, [departed]);
    expect(machines().map(({ state }) => state)).toEqual(['running', 'creating']);
  });

  it('does not pass an unlisted machine off as made from the next model', async () => {
    const { pool, simulated, clock, departed } = await swapped();
    await pool.add(1);
    simulated.vanish(departed.id);
    pool.edit({}, 'v1-second');
    await pool.repeat(() => pool.pass(2), 1000);
    await clock.advance(10_000);
    expect((await pool.settle(2)).machines.map(({ model }) => model)).toEqual(['v1-first', 'v1-first']);
  });
});

describe('proof of absence', () => {
  it('is not given by a partial list after a restart', async () => {
    const { pool, harness, restart, ids } = await running(3);
    restart();
    harness.setFaults({ kind: 'partialRead' });
    const request = { notBefore: 0, routine: false, expected: ids };
    await expect(pool.driver.observe(pool.target, request)).rejects.toMatchObject({ kind: 'transient' });
  });

  it('is not given by a partial list for a machine that is being deleted', async () => {
    const { pool, harness, ids } = await running(1, withAzure({ terminationNotice: true }));
    await pool.repeat(() => pool.pass(0), 10_000);
    harness.setFaults({ kind: 'partialRead' });
    expect((await pool.observe()).machines).toMatchObject([{ id: ids[0], state: 'deleting' }]);
  });

  it('is not given by a list whose second page fails', async () => {
    const { pool, harness } = await running(60);
    harness.setFaults({ kind: 'partialRead' });
    await expect(pool.observe()).rejects.toMatchObject({ kind: 'transient' });
  });

  it.each([false, true])('is not given by an old list of the right length (restarted: %s)', async (restarted) => {
    const { pool, harness, simulated, restart, clock, ids } = await running(2);
    await clock.advance(10_000);
    simulated.vanish(ids[0]!);
    const expected = idsOf((await pool.settle(2)).machines);
    if (restarted) restart();
    harness.setFaults({ kind: 'staleRead' });
    expect(
      (await pool.driver.observe(pool.target, { notBefore: 0, routine: false, expected })).unsettled,
    ).toBeDefined();
    harness.setFaults();
    expect(idsOf((await pool.read()).machines)).toEqual(expected);
  });

  it('is given by the count of members when capacity stays too high, and the refill follows', async () => {
    const { pool, simulated, tamper, ids, machines } = await running(2);
    simulated.vanish(ids[0]!);
    const stop = tamper(SET_READ, (reply) => ((reply.body.sku.capacity = 2), reply));
    expect(await pool.observe()).toMatchObject({ unsettled: undefined, incoming: 0, machines: [{ id: ids[1] }] });
    expect(await pool.add(1)).toMatchObject({ added: 1 });
    stop();
    expect(machines()).toHaveLength(2);
  });

  it('shows a missing resource group as an absent pool', async () => {
    const { pool, tamper } = world();
    tamper(SET_READ, () => ({ status: 404, body: { error: { code: 'ResourceGroupNotFound', message: 'No.' } } }));
    expect((await pool.observe()).ownership).toBe('absent');
  });
});
