#!/bin/sh
# npm run sandbox
set -eu
main=$PWD/dist/main.js
node scripts/build.ts
# Paths among the arguments are relative to where npm was called.
cd "${INIT_CWD:-.}"
exec node "$main" sandbox "$@"
