// The controller's process around a loop that does nothing but write, and never asks whether it may.
import { Command } from 'commander';
import { addControllerFlags, processConfig } from '../../src/cli/controller-flags.ts';
import { runProcess } from '../../src/controller/process/run.ts';

const config = processConfig(addControllerFlags(new Command()).parse().opts(), process.env);

// It also lingers when told to exit, so that what keeps it quiet is the fence and not the order of two timers.
const exit = process.exit.bind(process);
process.exit = ((code) => void setTimeout(exit, 1000, code)) as typeof exit;

await runProcess(config, (options) => {
  const api = options.connectCluster(process.env.TARGET!);
  setInterval(() => void api.request({ method: 'POST', path: `/${process.pid}` }).catch(() => {}), 20);
  process.on('SIGUSR2', () => {
    throw Object.assign(new Error('a bug'), { request: { password: 'MARKER' } });
  });
  return { synced: () => true, queueDepth: () => 0, longestWaitMs: () => 0, stop: () => new Promise(() => {}) };
});
