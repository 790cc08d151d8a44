import { describe, expect, it } from 'vitest';
import { specSchema } from '../../../src/api/spec.ts';
import { templateProperties, wantedFields } from '../../../src/clouds/gcp/template.ts';
import { CloudError } from '../../../src/model/errors.ts';
import { OWNER } from '../../support/driven-pool.ts';
import { GCP, SPEC } from './world.ts';

const fieldsOf = (spec: object) =>
  wantedFields({
    owner: OWNER,
    spec: specSchema.parse({ ...SPEC, bootstrap: { secretRef: { name: 'bootstrap' } }, ...spec }),
    image: GCP.image,
    architecture: 'amd64',
    model: 'v1-first',
    userData: () => Buffer.from('data'),
  });

describe('a GCP template', () => {
  it.each(['g2-standard-4', 'a2-highgpu-1g', 'a4x-highgpu-4g', 'c3-standard-192-metal'])(
    'asks for no live migration of %s, and for it again afterwards',
    (machineType) => {
      const plain = templateProperties(fieldsOf({}));
      const special = templateProperties(fieldsOf({ machineType }), plain);
      const templates = [
        templateProperties(fieldsOf({ machineType })),
        special,
        templateProperties(fieldsOf({}), special),
      ];
      expect(templates.map(({ scheduling }) => scheduling?.onHostMaintenance)).toEqual([
        'TERMINATE',
        'TERMINATE',
        'MIGRATE',
      ]);
    },
  );

  it.each(['- a list', 'A: [', 'A: *nowhere'])('refuses the kube-env %s', (kubeEnv) => {
    const spec = { clusterAutoscaler: { min: 0, max: 1 }, gcp: { ...GCP, metadata: { 'kube-env': kubeEnv } } };
    expect(() => fieldsOf(spec)).toThrow(new CloudError('invalid', 'spec.gcp.metadata.kube-env must be a YAML map.'));
  });
});
