import { createPrivateKey, type KeyObject, sign } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { CloudError } from '../../model/errors.ts';
import { messageOf } from '../../model/log.ts';
import type { CloudContext, CloudSettings, Credentials } from '../driver.ts';
import { parseJson } from '../replies.ts';
import type { HttpRequest } from '../transport.ts';
import { scrub } from './errors.ts';

export interface AccessToken {
  readonly value: string;
  readonly expiresAt: number;
}

export type TokenSource = () => Promise<AccessToken>;

const SECRET_KEY = 'credentials.json';
const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';

/** Nothing else in a key is read, so a Secret cannot name an endpoint, a file or a program. */
const keySchema = z.object({
  type: z.literal('service_account'),
  client_email: z.string(),
  private_key: z.string(),
  private_key_id: z.string().optional(),
});
const federationSchema = z.object({
  type: z.literal('external_account'),
  audience: z.string(),
  subject_token_type: z.string(),
  token_url: z.url(),
  service_account_impersonation_url: z.url().optional(),
  credential_source: z.object({ file: z.string(), format: z.object({ type: z.literal('text') }).optional() }),
});
const grantSchema = z.union([
  z.object({ access_token: z.string(), expires_in: z.number() }),
  z.object({ accessToken: z.string(), expireTime: z.string() }),
]);
const denialSchema = z.object({
  error: z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]),
  error_description: z.string().optional(),
});

/** Beside Google's own Compute hosts, private ones included, is an OAuth host. Any other endpoint serves both. */
export function tokenUrl(endpoint: string): string {
  const url = new URL('/token', endpoint);
  if (url.hostname.endsWith('.googleapis.com')) url.hostname = url.hostname.replace(/^(compute|www)/, 'oauth2');
  return url.href;
}

async function requestToken(
  { transport, clock }: CloudContext,
  request: HttpRequest,
  secret: string,
): Promise<AccessToken> {
  const { status, body } = await transport(request);
  const grant = status === 200 ? parseJson(grantSchema, body) : undefined;
  if (grant && 'accessToken' in grant) return { value: grant.accessToken, expiresAt: Date.parse(grant.expireTime) };
  if (grant) return { value: grant.access_token, expiresAt: clock.now() + grant.expires_in * 1000 };
  const denial = parseJson(denialSchema, body);
  const words = scrub(denial?.error_description ?? denial?.error ?? `HTTP ${status}`, secret);
  const kind = status === 429 ? 'throttled' : status >= 400 && status < 500 ? 'denied' : 'transient';
  throw new CloudError(kind, `GCP gave no access token: ${words}`);
}

function form(url: string, fields: Record<string, string>): HttpRequest {
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  return { method: 'POST', url, headers, body: new URLSearchParams(fields).toString() };
}

function fromKey(context: CloudContext, endpoint: string, key: z.output<typeof keySchema>): TokenSource {
  let privateKey: KeyObject | undefined;
  try {
    privateKey = createPrivateKey(key.private_key);
  } catch {
    // Reported below, since the parser's own message helps nobody.
  }
  if (privateKey?.asymmetricKeyType !== 'rsa') {
    throw new CloudError('denied', "The service-account key's private_key is not an RSA key in PEM form.");
  }
  const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString('base64url');
  return () => {
    const iat = Math.floor(context.clock.now() / 1000);
    const claims = {
      iss: key.client_email,
      scope: SCOPE,
      aud: 'https://oauth2.googleapis.com/token',
      iat,
      exp: iat + 3600,
    };
    const signed = `${encode({ alg: 'RS256', typ: 'JWT', kid: key.private_key_id })}.${encode(claims)}`;
    const assertion = `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
    const request = form(tokenUrl(endpoint), { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion });
    return requestToken(context, request, assertion);
  };
}

async function readText(path: string): Promise<string> {
  try {
    return (await readFile(path, 'utf8')).trim();
  } catch (error) {
    throw new CloudError('denied', `The controller's GCP identity cannot be read: ${messageOf(error)}`);
  }
}

async function federate(context: CloudContext, config: z.output<typeof federationSchema>): Promise<AccessToken> {
  const subject = await readText(config.credential_source.file);
  const exchange = form(config.token_url, {
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    requested_token_type: 'urn:ietf:params:oauth:token-type:access_token',
    audience: config.audience,
    scope: SCOPE,
    subject_token: subject,
    subject_token_type: config.subject_token_type,
  });
  const federated = await requestToken(context, exchange, subject);
  const url = config.service_account_impersonation_url;
  if (!url) return federated;
  const headers = { authorization: `Bearer ${federated.value}`, 'content-type': 'application/json' };
  return requestToken(
    context,
    { method: 'POST', url, headers, body: JSON.stringify({ scope: [SCOPE] }) },
    federated.value,
  );
}

/** The file is read for each token, so that it may be rotated. */
async function fromFile(context: CloudContext, endpoint: string, path: string): Promise<AccessToken> {
  const config = parseJson(z.union([keySchema, federationSchema]), await readText(path));
  if (!config) {
    throw new CloudError(
      'denied',
      `${path} is neither a service-account key nor an external_account config with a plain token file.`,
    );
  }
  return config.type === 'service_account' ? fromKey(context, endpoint, config)() : federate(context, config);
}

/** Google's own library is not used here: it keeps real time, retries, and calls hosts that no setting names. */
export function tokenSource(
  context: CloudContext,
  settings: CloudSettings['gcp'],
  credentials: Credentials,
): TokenSource {
  const { endpoint, credentialsFile, metadataEndpoint } = settings;
  if (credentials !== 'ambient') {
    const text = credentials.secret[SECRET_KEY];
    if (text === undefined) throw new CloudError('denied', `The credentials Secret has no key ${SECRET_KEY}.`);
    const key = parseJson(keySchema, text.trim());
    if (key) return fromKey(context, endpoint, key);
    throw new CloudError(
      'denied',
      `${SECRET_KEY} must be JSON with type "service_account", client_email and private_key.`,
    );
  }
  if (credentialsFile) return () => fromFile(context, endpoint, credentialsFile);
  if (!metadataEndpoint)
    throw new CloudError('denied', 'The controller has no GCP identity of its own. Set spec.credentialsRef.');
  const url = new URL('/computeMetadata/v1/instance/service-accounts/default/token', metadataEndpoint).href;
  return () => requestToken(context, { method: 'GET', url, headers: { 'metadata-flavor': 'Google' } }, '');
}
