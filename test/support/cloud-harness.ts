import type { CloudContext } from '../../src/clouds/driver.ts';
import type { Transport } from '../../src/clouds/transport.ts';
import { CloudError } from '../../src/model/errors.ts';
import { silentLog } from '../../src/model/log.ts';
import type { Fault, SimulatedCloud, SimulatedRequest, Surroundings } from '../../src/sandbox/simulated/cloud.ts';
import { VirtualClock } from './virtual-clock.ts';

export interface HarnessOptions {
  /** Switches by name, or `flipped` for the unusual side of every one. */
  readonly quirks?: Record<string, boolean> | 'flipped';
  readonly bootMs?: number;
  readonly rateLimits?: boolean;
  readonly seed?: number;
}

export interface Call extends SimulatedRequest {
  readonly at: number;
  readonly kind: 'token' | 'read' | 'write';
  readonly status: number;
  readonly reply: unknown;
}

export function seededRandom(seed: number) {
  let state = seed;
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

/** A simulated cloud behind an in-memory transport, on virtual time. */
export class CloudHarness<Simulated extends SimulatedCloud = SimulatedCloud> {
  readonly clock = new VirtualClock();
  readonly simulated: Simulated;
  readonly context: CloudContext;
  /** Every request that reached the cloud, oldest first. */
  readonly calls: Call[] = [];
  /** Runs before each request. It may change the cloud, or throw to keep the request from arriving. */
  beforeRequest?: (request: SimulatedRequest) => void;
  /** Runs once the cloud has acted. It may throw to lose the reply. */
  afterRequest?: (call: Call) => void;
  #faults: Fault[] = [];

  constructor(simulate: (surroundings: Surroundings) => Simulated, options: HarnessOptions = {}) {
    const { quirks = {}, bootMs = 2000, rateLimits = true, seed = 1 } = options;
    const random = seededRandom(seed);
    this.simulated = simulate({
      clock: this.clock,
      random,
      bootMs,
      rateLimits,
      faults: () => this.#faults,
      quirk: (name, usually) => (quirks === 'flipped' ? !usually : (quirks[name] ?? usually)),
      changed: () => {},
    });
    this.context = { clock: this.clock, random, log: silentLog, transport: this.#transport };
  }

  get writes() {
    return this.calls.filter((call) => call.kind === 'write');
  }

  /** Replaces the standing faults; no arguments clears them. */
  setFaults(...faults: Omit<Fault, 'cloud'>[]) {
    this.#faults = faults.map((fault) => ({ ...fault, cloud: this.simulated.name }));
  }

  readonly #transport: Transport = async ({ method, url, headers, body = '' }) => {
    const lowered = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
    const request = { method, url: new URL(url), headers: Object.fromEntries(lowered), body };
    this.beforeRequest?.(request);
    const kind = this.simulated.classify(request);
    const reply = this.simulated.handle(request);
    const isJson = reply.body !== undefined && typeof reply.body !== 'string';
    const text = typeof reply.body === 'string' ? reply.body : isJson ? JSON.stringify(reply.body) : '';
    const call = {
      ...request,
      at: this.clock.now(),
      kind,
      status: reply.status,
      reply: isJson ? JSON.parse(text) : text,
    };
    this.calls.push(call);
    this.afterRequest?.(call);
    if (kind === 'write' && this.#faults.some((fault) => fault.kind === 'loseReply')) throw noReply();
    return {
      status: reply.status,
      headers: { ...(isJson && { 'content-type': 'application/json' }), ...reply.headers },
      body: text,
    };
  };
}

/** What a transport throws when the connection drops. */
export const noReply = () => new CloudError('transient', 'No reply from the cloud: other side closed');
