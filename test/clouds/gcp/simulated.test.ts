import { describe, expect, it } from 'vitest';
import { trimLoadedGcpProtos } from '../../../scripts/trim-gcp-protos.ts';
import { providerRequests } from './provider.ts';
import { ENDPOINT, GROUPS, running, setUp, TEMPLATES } from './world.ts';

trimLoadedGcpProtos();

describe('the simulated GCP', () => {
  it.each([false, true])("accepts the Terraform provider's requests (spot: %s)", async (spot) => {
    const { change, call, simulated } = setUp();
    const { template, group } = providerRequests(spot);
    expect((await change('POST', TEMPLATES, template)).error).toBeUndefined();
    expect((await change('POST', GROUPS, group)).error).toBeUndefined();
    expect(call('GET', `${GROUPS}/${group.name}`).body.status.isStable).toBe(true);
    expect(simulated.machines()).toHaveLength(group.targetSize);
    expect(call('POST', TEMPLATES, template).status).toBe(409);
  });

  it('finds and deletes a template by its unique id', async () => {
    const { change, call, simulated } = setUp();
    const { template } = providerRequests(false);
    const { targetId } = await change('POST', TEMPLATES, template);
    expect(call('GET', `${TEMPLATES}/${targetId}`).body.name).toBe(template.name);
    await change('DELETE', `${TEMPLATES}/${targetId}`);
    expect(simulated.resources()).toEqual([]);
  });

  it('makes no group from a template that is still being made', () => {
    const { call } = setUp();
    const { template, group } = providerRequests(false);
    call('POST', TEMPLATES, template);
    expect(call('POST', GROUPS, group).body.error.errors[0].reason).toBe('resourceNotReady');
  });

  it('refuses a token that it did not issue, and a stale fingerprint', async () => {
    const { simulated, call } = await running(0);
    const url = new URL(`/compute/v1/${GROUPS}/workers`, ENDPOINT);
    expect(simulated.handle({ method: 'GET', url, headers: { authorization: 'Bearer x' }, body: '' }).status).toBe(401);
    expect(call('PATCH', `${GROUPS}/workers`, { fingerprint: 'AAAA' }).status).toBe(412);
  });

  it('picks its own victims on a resize, and acts once on a repeated request id', async () => {
    const { change, ids } = await running(3);
    const before = ids();
    const requestId = '11111111-1111-4111-8111-111111111111';
    await change('POST', `${GROUPS}/workers/resize?size=2&requestId=${requestId}`);
    await change('POST', `${GROUPS}/workers/resize?size=1&requestId=${requestId}`);
    expect(ids()).toEqual(before.slice(1));
  });

  it('limits calls by the minute, with 403', async () => {
    const { call, clock } = setUp();
    const statuses = Array.from({ length: 1501 }, () => call('GET', TEMPLATES).status);
    expect(statuses.indexOf(403)).toBe(1500);
    await clock.advance(60_000);
    expect(call('GET', TEMPLATES).status).toBe(200);
  });
});
