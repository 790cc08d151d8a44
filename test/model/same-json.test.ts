import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { digest } from '../../src/model/digest.ts';
import { sameJson } from '../../src/model/same-json.ts';

// So few keys and values that many pairs are alike.
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(0, '', null),
    fc.array(tie('value'), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom('0', 'a', 'b'), fc.option(tie('value'), { nil: undefined, freq: 2 }), { maxKeys: 2 }),
  ),
}));

test('two values are the same exactly when their digests are', async () => {
  const agrees = fc.property(value, value, (a, b) => {
    expect(sameJson(a, b)).toBe(digest(a) === digest(b));
    expect(sameJson(a, JSON.parse(JSON.stringify(a)))).toBe(true);
  });
  await fc.assert(agrees, { seed: 1, numRuns: 3000 });
});
