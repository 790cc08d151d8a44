import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageFile } from '../../../src/sandbox/installation.ts';
import { type Program, startProgram, untilReady } from '../../../src/sandbox/process.ts';
import type { Controller } from './cluster.ts';
import type { Relay } from './relay.ts';

export interface Replica extends Program {
  log(): string;
  /** Where it serves probes and metrics. */
  readonly url: string;
}

interface Pod {
  readonly dir: string;
  readonly args: string[];
  readonly env: NodeJS.ProcessEnv;
  /** Its way to the API server. */
  readonly relay: Relay;
}

/** The processes that stand for one Deployment's pods. */
export class LocalController implements Controller {
  readonly #pod: Pod;
  readonly #programs: Program[] = [];
  readonly #logs: (() => string)[] = [];
  readonly replicas: Replica[] = [];

  constructor(pod: Pod) {
    this.#pod = pod;
  }

  /** Starts one more replica. */
  async start() {
    const { dir, args, env } = this.#pod;
    const file = join(dir, `controller-${this.#logs.length}.log`);
    const log = () => readFileSync(file, 'utf8');
    this.#logs.push(log);
    const program = await startProgram(process.execPath, [packageFile('dist/main.js'), ...args], { log: file, env });
    this.#programs.push(program);
    const url = () => /"url":"(http:[^"]+)"/.exec(log())?.[1] ?? '';
    await untilReady([program], async () => url() !== '');
    const replica: Replica = { ...program, log, url: url() };
    this.replicas.push(replica);
    return replica;
  }

  async kill() {
    await Promise.all(this.#programs.map((program) => program.stop('SIGKILL')));
  }

  async log() {
    return this.#logs.map((log) => log()).join('');
  }

  async metrics() {
    const live = this.replicas.filter((replica) => replica.running());
    return (await Promise.all(live.map(async ({ url }) => (await fetch(`${url}/metrics`)).text()))).join('');
  }

  cutConnections() {
    return this.#pod.relay.cut();
  }

  async close() {
    await this.kill();
    this.#pod.relay.close();
  }
}
