// npm run test:image: builds the Dockerfile with buildah and runs the image against the sandbox, as root on Linux.
// The base images are made from this machine's Node, so it needs no container registry and no engine.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { withSandbox } from '../src/sandbox/foreground.ts';
import { startProgram } from '../src/sandbox/process.ts';
import type { Sandbox } from '../src/sandbox/sandbox.ts';

const scratch = mkdtempSync(join(tmpdir(), 'workerpool-image-'));
const env = { ...process.env, BUILDAH_ISOLATION: 'chroot' };
const STORAGE = ['--storage-driver=vfs', `--root=${scratch}/storage`, `--runroot=${scratch}/run`];

const output = async (command: string, ...args: string[]): Promise<string> =>
  (await promisify(execFile)(command, args, { env })).stdout.trim();
const buildah = (...args: string[]): Promise<string> => output('buildah', ...STORAGE, ...args);
const pathOf = async (program: string): Promise<string> => realpathSync(await output('which', program));

function copyInto(root: string, from: string, to = from): void {
  cpSync(realpathSync(from), join(root, to), { recursive: true });
}

async function addProgram(root: string, from: string, to: string): Promise<void> {
  copyInto(root, from, to);
  for (const [library] of (await output('ldd', from)).matchAll(/\/\S+/g)) copyInto(root, library);
}

async function commitBase(name: string, root: string, variables: readonly string[]): Promise<void> {
  const container = await buildah('from', 'scratch');
  await buildah('copy', container, root, '/');
  const path = `PATH=${dirname(process.execPath)}:/usr/bin:/bin`;
  await buildah('config', ...[path, ...variables].map((variable) => `--env=${variable}`), container);
  await buildah('commit', '--rm', container, name);
}

async function makeBases(): Promise<void> {
  const root = join(scratch, 'base');
  mkdirSync(join(root, 'tmp'), { recursive: true });
  await addProgram(root, process.execPath, process.execPath);
  await commitBase('runtime-base', root, []);

  await addProgram(root, '/bin/sh', '/bin/sh');
  await addProgram(root, '/usr/bin/env', '/usr/bin/env');
  copyInto(root, join(await pathOf('npm'), '../..'), '/npm');
  symlinkSync('/npm/bin/npm-cli.js', join(root, 'usr/bin/npm'));
  const variables = [`npm_config_registry=${await output('npm', 'config', 'get', 'registry')}`];
  if (process.env.NODE_EXTRA_CA_CERTS) {
    copyInto(root, process.env.NODE_EXTRA_CA_CERTS, '/ca.crt');
    variables.push('NODE_EXTRA_CA_CERTS=/ca.crt');
  }
  await commitBase('build-base', root, variables);
}

async function buildImage(): Promise<void> {
  const bases = ['--build-arg=BUILD_IMAGE=localhost/build-base', '--build-arg=RUNTIME_IMAGE=localhost/runtime-base'];
  const args = [...STORAGE, 'build', '--pull-never', ...bases, '--tag=workerpool', '.'];
  const build = spawn('buildah', args, { env, stdio: 'inherit' });
  await once(build, 'exit');
  assert.equal(build.exitCode, 0, 'the build failed');
}

const Image = z.object({
  OCIv1: z.object({ config: z.object({ Entrypoint: z.array(z.string()), Cmd: z.array(z.string()) }) }),
});

async function runImage(sandbox: Sandbox): Promise<void> {
  const container = await buildah('from', '--pull-never', 'localhost/workerpool');
  assert.equal(await buildah('run', container, 'node', '-p', 'process.getuid()'), '65532');

  const mounted = join(scratch, 'mounted');
  const files = { WORKERPOOL_KUBECONFIG: 'kubeconfig', NODE_EXTRA_CA_CERTS: 'clouds-ca.crt' };
  const settings = Object.entries(sandbox.env).filter(([name]) => name.startsWith('WORKERPOOL_') && !(name in files));
  for (const [name, file] of Object.entries(files)) {
    copyInto(mounted, join(sandbox.dir, file), file);
    settings.push([name, `/sandbox/${file}`]);
  }
  await output('chown', '-R', '65532', mounted);

  // `buildah run` ignores the image's own command.
  const { Entrypoint, Cmd } = Image.parse(JSON.parse(await buildah('inspect', container))).OCIv1.config;
  const flags = [`--volume=${mounted}:/sandbox:ro`, ...settings.map(([name, value]) => `--env=${name}=${value}`)];
  const args = [...STORAGE, 'run', ...flags, container, ...Entrypoint, ...Cmd];
  const controller = await startProgram('buildah', args, { env, log: join(scratch, 'image.log') });
  try {
    const kubectl = (...words: string[]): Promise<string> =>
      output('kubectl', `--kubeconfig=${sandbox.env.KUBECONFIG}`, ...words);
    await kubectl('apply', '-f', 'examples/');
    await kubectl('wait', '--for=condition=Ready', 'workerpools', '--all', '--timeout=120s').catch(() => {
      throw controller.failure('did not make every pool Ready');
    });
    console.log(await kubectl('get', 'workerpools'));
  } finally {
    await controller.stop('SIGTERM');
  }
}

let passed = false;
try {
  await makeBases();
  await buildImage();
  await withSandbox({ dir: join(scratch, 'sandbox'), controller: false }, async (sandbox) => {
    await runImage(sandbox);
    passed = true;
    console.log('The image runs as a user other than root, and made every example Ready.');
  });
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
process.exit(passed ? 0 : 1);
