import { readFile } from 'node:fs/promises';
import { ClientAssertionCredential, ClientSecretCredential } from '@azure/identity';
import { z } from 'zod';
import { CloudError } from '../../model/errors.ts';
import { messageOf } from '../../model/log.ts';
import type { CloudContext, CloudSettings, Credentials } from '../driver.ts';
import { parseJson } from '../replies.ts';
import { scrub } from './errors.ts';
import { sendingThrough } from './http.ts';

export type Identity = { readonly tenantID: string; readonly clientID: string } & (
  | { readonly clientSecret: string }
  | { readonly tokenFile: string }
);

export interface Token {
  readonly value: string;
  readonly renewAt: number;
}

const SECRET_KEYS = ['tenantID', 'clientID', 'clientSecret'] as const;
const lifetimeSchema = z.object({ expires_in: z.coerce.number() });
const refusalSchema = z.object({ error_description: z.string() });

export function identityOf(credentials: Credentials, settings: CloudSettings['azure']): Identity {
  if (credentials === 'ambient') {
    if (settings.identity) return settings.identity;
    throw new CloudError(
      'denied',
      'The controller has no Azure workload identity. Give it one, or set credentialsRef.',
    );
  }
  const { tenantID, clientID, clientSecret } = credentials.secret;
  if (!tenantID || !clientID || !clientSecret) {
    const missing = SECRET_KEYS.filter((key) => !credentials.secret[key]);
    throw new CloudError('denied', `The credentials Secret lacks ${missing.join(', ')}.`);
  }
  if (!/^[a-z0-9][a-z0-9.-]*$/i.test(tenantID)) {
    throw new CloudError('denied', 'The tenantID in the credentials Secret must be a GUID or a domain name.');
  }
  if (!/^[0-9a-f-]{36}$/i.test(clientID)) {
    throw new CloudError('denied', 'The clientID in the credentials Secret must be a GUID.');
  }
  return { tenantID, clientID, clientSecret };
}

async function readAssertion(file: string): Promise<string> {
  try {
    return (await readFile(file, 'utf8')).trim();
  } catch (error) {
    throw new CloudError('denied', `Cannot read the workload identity token: ${messageOf(error)}`);
  }
}

/** Uses a new credential each time: the SDK's own cache runs on the wall clock, and misses a rotated token file. */
export async function signIn(
  identity: Identity,
  { clock, transport }: CloudContext,
  { endpoint, authorityHost }: CloudSettings['azure'],
): Promise<Token> {
  const { tenantID, clientID } = identity;
  const proof = 'clientSecret' in identity ? identity.clientSecret : await readAssertion(identity.tokenFile);
  let lifetimeS = 0;
  // The SDK reports an outage and a refusal alike, so the cause is noted on its way in.
  let cause: unknown;
  const sending = sendingThrough(async (request) => {
    try {
      if (new URL(request.url).origin !== new URL(authorityHost).origin) {
        throw new CloudError('denied', `Refusing to sign in anywhere but at ${authorityHost}.`);
      }
      const reply = await transport(request);
      lifetimeS = parseJson(lifetimeSchema, reply.body)?.expires_in ?? lifetimeS;
      if (reply.status === 200) return reply;
      const words = parseJson(refusalSchema, reply.body)?.error_description ?? `HTTP ${reply.status}`;
      const kind = reply.status === 429 ? 'throttled' : reply.status >= 500 ? 'transient' : 'denied';
      throw new CloudError(kind, `Cannot sign in to Azure: ${scrub(words.split(/\s*Trace ID/)[0] ?? '', [proof])}`);
    } catch (error) {
      cause = error;
      throw error;
    }
  });
  const options = { ...sending, authorityHost, disableInstanceDiscovery: true };
  try {
    const credential =
      'clientSecret' in identity
        ? new ClientSecretCredential(tenantID, clientID, proof, options)
        : new ClientAssertionCredential(tenantID, clientID, () => Promise.resolve(proof), options);
    const { token } = await credential.getToken(`${new URL(endpoint).origin}/.default`);
    return { value: token, renewAt: clock.now() + lifetimeS * 1000 * 0.8 };
  } catch (error) {
    if (cause instanceof CloudError) throw cause;
    throw new CloudError('denied', `Cannot sign in to Azure: ${scrub(messageOf(error), [proof])}`);
  }
}
