import { describe, expect, it } from 'vitest';
import { recorded, running, SET, SETTINGS, world } from './world.ts';

describe('the simulated Azure', () => {
  it("accepts Terraform's requests, ends their operations and returns no custom data", async () => {
    const { arm, clock, machines } = world();
    for (const { url, body } of [...recorded('talos'), recorded('flatcar')[0]]) {
      const operation = arm('PUT', url, body).headers!['azure-asyncoperation']!;
      expect(arm('GET', operation).body.status).toBe('InProgress');
      await clock.advance(2000);
      expect(arm('GET', operation).body.status).toBe('Succeeded');
      expect(arm('GET', url).body.properties.virtualMachineProfile.osProfile).not.toHaveProperty('customData');
    }
    expect(machines()).toHaveLength(7);
    expect(arm('GET', '/metadata/endpoints').body.resourceManager).toBe(SETTINGS.endpoint);
  });

  it('lets an enabled autoscale setting pull capacity back, both ways', async () => {
    const { arm, clock, machines } = world();
    const [set, setting] = recorded('flatcar');
    arm('PUT', set.url, set.body);
    arm('PUT', setting.url, setting.body);
    for (const capacity of [5, 1]) {
      arm('PATCH', set.url, { sku: { capacity } });
      await clock.advance(5000);
      expect(machines()).toHaveLength(capacity);
      await clock.advance(60_000);
      expect(machines()).toHaveLength(3);
    }
    expect(clock.pendingTimers).toBe(0);
  });

  it('pre-empts a deletion with a newer write', async () => {
    const { arm, clock, machines } = await running(2);
    const operation = arm('POST', `${SET}/delete`, { instanceIds: ['0'] }).headers!['azure-asyncoperation']!;
    arm('PATCH', SET, { tags: {} });
    await clock.advance(5000);
    expect(arm('GET', operation).body).toMatchObject({ status: 'Canceled', error: { code: 'OperationPreempted' } });
    expect(machines()).toHaveLength(2);
  });

  it.each([
    [{ properties: { virtualMachineProfile: { priority: 'Spot' } } }, 409, 'PropertyChangeNotAllowed'],
    [{ properties: { singlePlacementGroup: true } }, 409, 'PropertyChangeNotAllowed'],
    [{ sku: { name: 'Standard_Nope' } }, 400, 'InvalidParameter'],
    [{ sku: { capacity: 1001 } }, 400, 'InvalidParameter'],
    [{ tags: { 'a/b': 'c' } }, 400, 'InvalidParameter'],
  ])('refuses %j', async (change, status, code) => {
    const { arm } = await running(0);
    expect(arm('PATCH', SET, change)).toMatchObject({ status, body: { error: { code } } });
  });

  it('refuses a request without a token', () => {
    const request = { method: 'GET', url: new URL(SET, SETTINGS.endpoint), headers: {}, body: '' };
    expect(world().simulated.handle(request).status).toBe(401);
  });
});
