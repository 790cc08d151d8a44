import { once } from 'node:events';
import { join } from 'node:path';
import { shellWord } from '../model/shell.ts';
import { type Sandbox, type SandboxOptions, startSandbox } from './sandbox.ts';

/** Starts a sandbox, hands it to `use`, and stops it when `use` ends or a signal arrives. */
export async function withSandbox(
  options: SandboxOptions,
  use: (sandbox: Sandbox, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const interrupt = new AbortController();
  const { signal } = interrupt;
  const interrupted = once(signal, 'abort');
  for (const name of ['SIGTERM', 'SIGINT']) process.on(name, () => interrupt.abort());
  let sandbox: Sandbox | undefined;
  try {
    sandbox = await startSandbox({ ...options, signal });
    const crash = sandbox.crashed.then((error) => Promise.reject(error));
    await Promise.race([use(sandbox, signal), crash, interrupted]);
  } catch (error) {
    // Ctrl-C reaches the sandbox's programs too, and their exits are then no failure.
    if (!signal.aborted) throw error;
  } finally {
    interrupt.abort();
    await sandbox?.stop();
  }
}

/** Says how to use the sandbox, and waits for the signal. */
export async function stayUp({ dir, url, controller }: Sandbox, signal: AbortSignal): Promise<void> {
  console.log(`The sandbox is ready, until Ctrl-C or SIGTERM. In another terminal:

  . ${shellWord(join(dir, 'env'))}
  kubectl get workerpools,nodes
  curl ${url}/machines
`);
  void controller?.exited.then((code) => {
    if (signal.aborted) return;
    console.error(controller.failure(`exited (${code}), and \`workerpool controller\` starts another`).message);
  });
  if (!signal.aborted) await once(signal, 'abort');
}
