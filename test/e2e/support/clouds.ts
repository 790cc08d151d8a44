import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { MachineAction } from '../../../src/sandbox/control-api.ts';
import type { Environment } from '../../../src/sandbox/environment.ts';
import { builtCli } from '../../../src/sandbox/installation.ts';
import { type Program, startProgram, untilReady } from '../../../src/sandbox/process.ts';
import type { Fault, SimulatedMachine } from '../../../src/sandbox/simulated/cloud.ts';
import { sourced } from '../../sandbox/support.ts';

export const CLOUDS = ['azure', 'gcp', 'hetzner'] as const;

/** `workerpool sandbox` beside an existing cluster, as its own process, driven through its control API. */
export class Clouds {
  env!: Environment;
  /** As of the latest look, which is taken five times a second. */
  machines: SimulatedMachine[] = [];
  /** Every machine that any look has found, by id. */
  readonly seen = new Map<string, SimulatedMachine>();
  readonly #faults = new Set<Fault>();
  #faultsSent: Promise<unknown> = Promise.resolve();
  #program?: Program;

  async start(dir: string, args: string[], changed: () => void) {
    const home = join(dir, 'sandbox');
    this.#program = await startProgram(process.execPath, [await builtCli(), 'sandbox', '--dir', home, ...args], {
      log: join(dir, 'sandbox.log'),
      env: { PATH: process.env.PATH },
    });
    await untilReady([this.#program], async () => existsSync(join(home, 'env')));
    this.env = sourced(join(home, 'env'));
    void this.#follow(changed);
  }

  async #follow(changed: () => void) {
    while (this.#program?.running()) {
      this.machines = await this.call('GET', '/machines').catch(() => this.machines);
      for (const machine of this.machines) this.seen.set(machine.id, machine);
      changed();
      await delay(200);
    }
  }

  async call(method: string, path: string, body?: unknown) {
    const reply = await fetch(this.env.SANDBOX_URL + path, { method, body: JSON.stringify(body) });
    if (!reply.ok) throw new Error(`${method} ${path}: ${await reply.text()}`);
    return reply.json();
  }

  act(action: MachineAction, ...machines: SimulatedMachine[]) {
    return Promise.all(machines.map(({ id }) => this.call('POST', `/machines/${id}/${action}`)));
  }

  async resources(): Promise<string[]> {
    return (await this.call('GET', '/resources')).map(({ resource }) => resource);
  }

  /** Adds to the standing faults, and returns what lifts these. Concurrent scenarios name machine types of their own. */
  async fault(...faults: Fault[]) {
    const send = () => (this.#faultsSent = this.#faultsSent.then(() => this.call('PUT', '/faults', [...this.#faults])));
    for (const fault of faults) this.#faults.add(fault);
    await send();
    return async () => {
      for (const fault of faults) this.#faults.delete(fault);
      await send();
    };
  }

  async stop() {
    await this.#program?.stop('SIGTERM');
  }
}
