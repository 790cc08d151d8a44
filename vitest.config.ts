import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type Reporter, type TestSpecification } from 'vitest/node';

const failOnSkip: Reporter = {
  onTestRunEnd(modules) {
    for (const test of modules.flatMap((module) => Array.from(module.children.allTests('skipped')))) {
      console.error(`Skipped, which FAIL_ON_SKIP forbids: ${test.module.relativeModuleId} > ${test.fullName}`);
      process.exitCode = 1;
    }
  },
};

/** The long files mostly wait for processes. Started last, they would leave a core idle. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isLong = ({ moduleId }: TestSpecification): number =>
      Number(/\/e2e\/|crash-matrix|leadership/.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isLong(b) - isLong(a));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Loading the SDKs again for each file would take longer than most files' tests.
    isolate: false,
    unstubEnvs: true,
    sequence: { sequencer: LongestFirst },
    testTimeout: 90_000,
    // Hooks start control planes, and each worker may hold one.
    hookTimeout: 180_000,
    maxWorkers: Math.min(4, availableParallelism()),
    reporters: process.env.FAIL_ON_SKIP ? ['default', failOnSkip] : ['default'],
  },
});
