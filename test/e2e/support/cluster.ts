import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { vi } from 'vitest';
import type { Environment } from '../../../src/sandbox/environment.ts';

/** Where the chart's releases are installed. */
export const HOME_NAMESPACE = 'workerpool';

/** The controller of one release. */
export interface Controller {
  start(): Promise<unknown>;
  /** Ends it as abruptly as the cluster allows. */
  kill(): Promise<void>;
  /** All that it has logged, in this life and earlier ones. */
  log(): Promise<string>;
}

/** All that differs between the clusters on which the scenarios run. */
export interface Cluster<C extends Controller = Controller> {
  /** `host` is an address of this machine that the controller can reach; `values` are for the chart. */
  open(dir: string): Promise<{ kubeconfig: string; host: string; values: object }>;
  /** Takes charge of a Deployment that Helm has just installed. */
  controller(deployment: string, sandbox: Environment): Promise<C>;
  close(): Promise<void>;
}

/** Runs kubectl or helm, which then know no cluster but this one. Rejects with what the program printed. */
export async function runOn(kubeconfig: string, home: string, program: string, args: string[], input = '') {
  const env = { PATH: process.env.PATH, KUBECONFIG: kubeconfig, HOME: home };
  const running = promisify(execFile)(program, args, { env, maxBuffer: 2 ** 28 });
  // A program that reads no input may be gone before it is sent.
  running.child.stdin?.on('error', () => {}).end(input);
  return (await running).stdout.trim();
}

export const PATIENCE_MS = 180_000;

export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: PATIENCE_MS, interval: 200 });
