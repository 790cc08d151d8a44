#!/bin/sh
# npm test. The arguments go to vitest.
set -eux
oxlint --deny-warnings
oxfmt --check
actionlint
tsc
node scripts/generate.ts --check
node scripts/build.ts
exec vitest run --exclude 'test/opentofu/**' "$@"
