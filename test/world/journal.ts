import type { Clock } from '../../src/model/clock.ts';
import type { Log, LogFields } from '../../src/model/log.ts';
import type { Clouds } from './clouds.ts';
import type { Cluster } from './cluster.ts';
import { type Call, isCloud, type Network } from './network.ts';
import { isReady, type NodeObject } from './objects.ts';

export interface LogLine {
  readonly time: number;
  readonly level: keyof Log;
  readonly message: string;
  readonly fields: LogFields;
}

/** All that happened in a World, in order, to be read by whoever has to explain a failure. */
export class Journal {
  readonly logs: LogLine[] = [];
  readonly onLog = new Set<(line: LogLine) => void>();
  readonly log: Log;
  /** When something last changed, or the controller last tried to change something. */
  lastActivity: number;
  readonly #entries: { time: number; what: string | Call | LogLine }[] = [];
  readonly #clock: Clock;
  readonly #start: number;

  constructor(clock: Clock, network: Network, clouds: Clouds, clusters: readonly Cluster[]) {
    this.#clock = clock;
    this.lastActivity = this.#start = clock.now();
    const writer = (level: keyof Log) => (fields: LogFields, message: string) => {
      const line = { time: clock.now(), level, message, fields };
      this.logs.push(line);
      this.#entries.push({ time: line.time, what: line });
      for (const listener of this.onLog) listener(line);
    };
    this.log = { debug: writer('debug'), info: writer('info'), warn: writer('warn'), error: writer('error') };
    network.observers.add((call) => {
      if (call.kind === 'write') this.lastActivity = call.time;
      this.#entries.push({ time: call.time, what: call });
    });
    this.#followMachines(clouds);
    for (const cluster of clusters) this.#followNodes(cluster);
  }

  note(what: string) {
    this.lastActivity = this.#clock.now();
    this.#entries.push({ time: this.lastActivity, what });
  }

  /** One line each. Successful reads and debug logs are left out unless `verbose`. */
  lines(verbose = false) {
    return this.#entries.flatMap(({ time, what }) => {
      const text = typeof what === 'string' ? what : 'level' in what ? logText(what, verbose) : callText(what, verbose);
      return text ? [`${((time - this.#start) / 1000).toFixed(3).padStart(9)}  ${text}`] : [];
    });
  }

  #followMachines(clouds: Clouds) {
    let known = new Map<string, string>();
    let scheduled = false;
    const compare = () => {
      scheduled = false;
      const states = new Map(clouds.machines().map(({ name, id, state }) => [`machine ${name} (${id})`, state]));
      for (const machine of known.keys()) if (!states.has(machine)) this.note(`${machine} is gone`);
      for (const [machine, state] of states) if (known.get(machine) !== state) this.note(`${machine} is ${state}`);
      known = states;
    };
    clouds.listeners.add(() => {
      if (!scheduled) this.#clock.after(0, compare);
      scheduled = true;
    });
  }

  #followNodes({ store }: Cluster) {
    const state = (node?: NodeObject) => (!node ? 'gone' : isReady(node) ? 'Ready' : 'NotReady');
    store.listeners.add(({ resource, before, after }) => {
      this.lastActivity = this.#clock.now();
      if (resource !== 'nodes' || !before) return;
      const now = state(after as NodeObject);
      if (now !== state(before as NodeObject)) this.note(`node ${before.metadata.name} is ${now}`);
    });
  }
}

function logText({ level, message, fields }: LogLine, verbose: boolean) {
  return level === 'debug' && !verbose ? undefined : `  log ${level}: ${message} ${JSON.stringify(fields)}`;
}

function callText(call: Call, verbose: boolean) {
  const { target, kind, method, status, mishap } = call;
  if (!verbose && (call.path.includes('/events') || (kind !== 'write' && status === 200 && !mishap))) return undefined;
  const path = (verbose ? call.path : call.path.split('?')[0]!).split('/').slice(-3).join('/');
  const body = call.path.endsWith('/status') && !verbose ? statusText(call.body) : JSON.stringify(call.body);
  const shown = body?.slice(0, verbose ? undefined : isCloud(call) ? 160 : 400) ?? '';
  return `  ${target} ${method} ${path} -> ${status}${mishap ? ` (${mishap})` : ''} ${shown}`;
}

function statusText(body: unknown) {
  const { desiredReplicas, replicas, readyReplicas, updatedReplicas, shortfall, borrowed, conditions, retiring, owed } =
    Object(body).status;
  return [
    `desired=${desiredReplicas} replicas=${replicas} ready=${readyReplicas} updated=${updatedReplicas}`,
    shortfall && `shortfall=${shortfall}`,
    borrowed && `borrowed=${borrowed}`,
    owed && `owed=${owed.from}..${owed.to}`,
    ...(conditions ?? []).map((one: Record<string, string>) => `${one.type}:${one.status}:${one.reason}`),
    ...(retiring ?? []).map((one: Record<string, string>) => `${one.name}:${one.reason}${one.committed ? '!' : ''}`),
  ]
    .filter(Boolean)
    .join(' ');
}
