import type { Pool } from '../../api/pool.ts';
import { cloudOf } from '../../api/spec.ts';
import type { Credentials, Driver, Target } from '../../clouds/driver.ts';
import { digest } from '../../model/digest.ts';
import { CloudError } from '../../model/errors.ts';
import { type Problem, stall } from '../../model/problem.ts';
import type { Secret } from '../secrets.ts';
import { secretNotFound, type Sources, untrusted } from './sources.ts';

export interface Account {
  readonly driver: Driver;
  /** Changes with the credentials. Never shown or stored. */
  readonly id: string;
  /** Fit for status. */
  readonly fingerprint: string;
}

function credentialsOf(secret: Secret | undefined): Credentials {
  if (!secret) return 'ambient';
  // A TextDecoder drops the byte-order mark that Windows tools write.
  const values = [...secret.data].map(([key, value]): [string, string] => [
    key,
    new TextDecoder().decode(value).trim(),
  ]);
  return { secret: Object.fromEntries(values) };
}

/** The pool's driver: the one it has, or a new one if the credentials have changed. */
export async function openAccount(
  sources: Sources,
  pool: Pool,
  target: Target,
  current: Account | undefined,
): Promise<Account | Problem> {
  const name = pool.spec.credentialsRef?.name;
  const secret = name === undefined ? undefined : await sources.secret(pool.metadata.namespace, name);
  if (name !== undefined && !secret) return secretNotFound(pool, 'credentialsRef', name);
  const refusal = secret ? undefined : untrusted(sources, pool, "the controller's cloud identity", 'credentialsRef');
  if (refusal) return refusal;

  const id = secret?.digest ?? 'ambient';
  if (current?.id === id) return current;
  const cloud = await sources.cloud(cloudOf(pool.spec));
  try {
    const fingerprint = digest([pool.metadata.namespace, pool.metadata.name, id]);
    return { driver: cloud.connect(target, credentialsOf(secret)), id, fingerprint };
  } catch (error) {
    if (!(error instanceof CloudError)) throw error;
    return stall(
      error.reason ?? 'CredentialsInvalid',
      name === undefined ? error.message : `Secret ${name}: ${error.message}`,
    );
  }
}
