import { readdirSync, readFileSync } from 'node:fs';
import type { Program } from '../../src/sandbox/process.ts';

/** Linux counts a process's time in hundredths of a second. */
const TICKS_PER_SECOND = 100;

/** A controller's process, seen from outside: through /proc, its log and its metrics. */
export class Running {
  readonly program: Program;
  readonly #log: string;

  constructor(program: Program, log: string) {
    this.program = program;
    this.#log = log;
  }

  /** User and system time, of all threads. */
  get cpuSeconds(): number {
    const [user, system] = this.#proc('stat')
      .replace(/^.*\) /, '')
      .split(' ')
      .slice(11, 13);
    return (Number(user) + Number(system)) / TICKS_PER_SECOND;
  }

  get residentMiB(): number {
    return this.#memory('VmRSS');
  }

  /** The most that was resident at any moment of its life. */
  get peakMiB(): number {
    return this.#memory('VmHWM');
  }

  get descriptors(): number {
    return readdirSync(`/proc/${this.program.pid}/fd`).length;
  }

  get log(): string {
    return readFileSync(this.#log, 'utf8');
  }

  /** Scrapes once, and returns a function that sums the series that begin with a text. */
  async metrics(): Promise<(series: string) => number> {
    const url = /"url":"([^"]+)"/.exec(this.log)?.[1];
    if (!url) throw this.program.failure('serves no metrics');
    const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n');
    return (series) =>
      lines.filter((line) => line.startsWith(series)).reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  #memory(field: string): number {
    return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(this.#proc('status'))?.[1]) / 1024;
  }

  #proc(file: string): string {
    if (!this.program.running()) throw this.program.failure('has exited');
    return readFileSync(`/proc/${this.program.pid}/${file}`, 'utf8');
  }
}
