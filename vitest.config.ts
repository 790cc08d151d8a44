import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import type { Reporter } from 'vitest/node';

const failOnSkip: Reporter = {
  onTestRunEnd(modules) {
    for (const test of modules.flatMap((module) => Array.from(module.children.allTests('skipped')))) {
      console.error(`Skipped, which FAIL_ON_SKIP forbids: ${test.module.relativeModuleId} > ${test.fullName}`);
      process.exitCode = 1;
    }
  },
};

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 30_000,
    // Hooks start control planes, and each worker may hold one.
    hookTimeout: 180_000,
    maxWorkers: Math.min(4, availableParallelism()),
    reporters: process.env.FAIL_ON_SKIP ? ['default', failOnSkip] : ['default'],
  },
});
