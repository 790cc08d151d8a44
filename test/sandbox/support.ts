import { execFile, execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Agent, request } from 'undici';
import { expect } from 'vitest';
import { startProgram, untilReady } from '../../src/sandbox/process.ts';

export const scratch = () => mkdtempSync(join(tmpdir(), 'workerpool-'));

export const eventually = (read: () => unknown) => expect.poll(read, { timeout: 25_000, interval: 100 });

export async function run(command: string, args: string[], env: object, cwd?: string) {
  return (await promisify(execFile)(command, args, { env: { ...env }, cwd })).stdout.trim();
}

/** The variables that a shell has after sourcing the file, and no others. */
export function sourced(file: string): Record<string, string> {
  const script = '. "$0" && exec node -p "JSON.stringify(process.env)"';
  return JSON.parse(execFileSync('/bin/sh', ['-c', script, file], { env: {}, encoding: 'utf8' }));
}

export const processesNaming = (text: string) =>
  execFileSync('ps', ['-Awwo', 'args'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(text));

/** Runs `COMMAND sandbox --dir DIR ARGS`, and resolves once it has written its env file. */
export async function spawnSandbox(command: string, dir: string, args: string[]) {
  const program = await startProgram(command, ['sandbox', '--dir', dir, ...args], {
    env: process.env,
    log: `${dir}.log`,
  });
  const file = join(dir, 'env');
  await untilReady([program], async () => existsSync(file));
  return { env: sourced(file), kill: (signal: NodeJS.Signals) => program.stop(signal).then(() => program.exited) };
}

/** What a user can do with a sandbox's variables. */
export function userOf(env: Record<string, string>) {
  const kubectl = (...args: string[]) => run('kubectl', args, env);
  const get = async (...args: string[]) => JSON.parse(await kubectl('get', ...args, '-o', 'json'));
  const dispatcher = new Agent({ connect: { ca: readFileSync(env.NODE_EXTRA_CA_CERTS) } });
  let token: string | undefined;

  async function control(method: string, path: string, body?: unknown) {
    const payload = body === undefined || typeof body === 'string' ? body : JSON.stringify(body);
    const reply = await fetch(env.SANDBOX_URL + path, { method, body: payload });
    return { status: reply.status, body: await reply.json() };
  }

  async function createServer(name: string, more = {}) {
    token ??= atob((await get('secret', 'hetzner')).data.token);
    const reply = await request(`${env.WORKERPOOL_HETZNER_ENDPOINT}/servers`, {
      dispatcher,
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ name, server_type: 'cax11', image: 'ubuntu-24.04', location: 'fsn1', ...more }),
    });
    const body = await reply.body.json();
    expect(body).toHaveProperty('server.id');
    return String(body.server.id);
  }

  const ready = async (...object: string[]) =>
    (await get(...object).catch(() => undefined))?.status.conditions?.find(({ type }) => type === 'Ready');

  return { kubectl, get, control, createServer, ready };
}
