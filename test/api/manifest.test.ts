import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { pathText } from '../../src/api/check.ts';
import { customResourceDefinition } from '../../src/api/crd.ts';
import { durationMs } from '../../src/api/duration.ts';
import { checkManifest } from '../../src/api/manifest.ts';
import { poolOpenApi } from '../../src/api/openapi.ts';
import { specSchema } from '../../src/api/spec.ts';
import { ACCEPTED, REFUSED } from './cases.ts';
import { pool } from './pools.ts';

const complaints = (manifest) =>
  checkManifest(manifest).violations.map(({ path, message }) => `${pathText(path)}: ${message}`);

describe('checking a manifest offline', () => {
  it.each(ACCEPTED)('accepts %s', (_, manifest) => {
    expect(complaints(manifest)).toEqual([]);
  });

  it.each(REFUSED)('refuses $title', ({ manifest, field, words }) => {
    expect(complaints(manifest).find((line) => line.startsWith(`${field}: `))).toContain(words);
  });

  it('reports independent mistakes together', () => {
    expect(complaints(pool('gcp', { Replicas: 1, spot: 'no', 'gcp.zone': 'x', 'gcp.colour': 1 }))).toEqual([
      'spec.gcp.zone: must be a zone, such as europe-north1-a',
      expect.stringMatching(/^spec.gcp.colour: unknown field; expected one of project, zone, /),
      'spec.Replicas: unknown field; did you mean replicas?',
      'spec.spot: must be true or false, without quotes',
    ]);
  });

  it('fills in the documented defaults', () => {
    expect(checkManifest(pool('hetzner', { 'fallback.pool': 'other' })).pool.spec).toEqual({
      machineType: 'cax21',
      spot: false,
      credentialsRef: { name: 'hetzner' },
      bootstrap: { secretRef: { name: 'bootstrap', key: 'value' }, substitute: false },
      node: { track: true },
      drain: { timeout: '30m', onTimeout: 'Wait' },
      repair: { enabled: true, unhealthyAfter: '5m', joinTimeout: '15m', maxUnhealthy: '34%' },
      fallback: { pool: 'other', after: '1m', returnAfter: '5m' },
      maxReplicas: 1000,
      mode: 'Manage',
      adopt: false,
      hetzner: { location: 'fsn1', image: { selector: 'type=infra' }, publicIPv4: true, publicIPv6: true },
    });
  });
});

describe('the schema', () => {
  it('describes every field', () => {
    const bare = (schema, path) =>
      Object.entries(schema.properties ?? {}).flatMap(([name, field]) => [
        ...(field.description ? [] : [`${path}${name}`]),
        ...bare(field.items ?? field, `${path}${name}.`),
      ]);
    const { spec, status } = poolOpenApi().properties;
    expect(bare({ properties: { spec, status } }, '')).toEqual([]);
  });

  it('lets the controller read a stored pool that a later rule would refuse', () => {
    const { spec } = pool('gcp', { replicas: 5000, 'gcp.zone': 'Somewhere', fieldOfALaterRelease: true });
    expect(specSchema.parse(spec)).toMatchObject({ replicas: 5000, gcp: { zone: 'Somewhere' } });
  });

  it('reads back from crds/ unchanged', () => {
    expect(parse(readFileSync('crds/workerpools.yaml', 'utf8'), { version: '1.1' })).toEqual(
      customResourceDefinition(),
    );
  });

  it.each([
    ['0', 0],
    ['500ms', 500],
    ['1.5m', 90_000],
    ['1h30m10s', 5_410_000],
  ])('reads the duration %s', (text, ms) => {
    expect(durationMs(text)).toBe(ms);
  });
});
