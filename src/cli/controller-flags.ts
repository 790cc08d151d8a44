import { existsSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { CloudSettings } from '../clouds/driver.ts';
import { type ListenAddress, LOG_LEVELS, type LogLevel, type ProcessConfig } from '../controller/process/config.ts';
import * as values from './flag-values.ts';

type Environment = Readonly<Record<string, string | undefined>>;

export interface CloudFlags {
  readonly azureEndpoint: string;
  readonly azureAuthorityHost: string;
  readonly gcpEndpoint: string;
  readonly gcpMetadataEndpoint?: string;
  readonly hetznerEndpoint: string;
}

export interface ControllerFlags extends CloudFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly clusterId?: string;
  readonly namespace?: string;
  readonly namespaces?: readonly string[];
  readonly selector?: string;
  readonly trustedNamespaces?: readonly string[];
  readonly leaderElect: boolean;
  readonly leaseName: string;
  readonly listen?: ListenAddress;
  readonly logLevel: LogLevel;
}

/** An option that can also be set as WORKERPOOL_<FLAG>. */
export function flag(usage: string, description: string, parse?: (text: string) => unknown): Option {
  const option = new Option(usage, description);
  option.env(`WORKERPOOL_${option.name().toUpperCase().replaceAll('-', '_')}`);
  return parse ? option.argParser(parse) : option;
}

function addAll(command: Command, options: readonly Option[]): Command {
  for (const option of options) command.addOption(option);
  return command;
}

/** For every command that talks to a cloud. */
export function addCloudFlags(command: Command): Command {
  const url = (name: string, description: string, usual?: string): Option =>
    flag(`--${name} <url>`, description, values.endpoint).default(usual);
  return addAll(command, [
    url('azure-endpoint', 'Azure Resource Manager', 'https://management.azure.com'),
    url('azure-authority-host', 'Microsoft Entra ID', 'https://login.microsoftonline.com'),
    url('gcp-endpoint', 'the Compute Engine API', 'https://compute.googleapis.com'),
    url('gcp-metadata-endpoint', "GCP's metadata server (default: the usual one in a pod, otherwise none)"),
    url('hetzner-endpoint', 'the Hetzner Cloud API', 'https://api.hetzner.cloud/v1'),
  ]);
}

export function addControllerFlags(command: Command): Command {
  addAll(command, [
    flag('--kubeconfig <file>', "the cluster (default: KUBECONFIG, the pod's own, or ~/.kube/config)"),
    flag('--context <name>', "the kubeconfig's context (default: the current one)"),
    flag('--cluster-id <id>', 'marks what this cluster owns (default: the UID of kube-system)', values.labelValue),
    flag('--namespace <name>', "the controller's own (default: the pod's or the context's)", values.namespaceName),
    flag('--namespaces <a,b>', 'serve only pools in these namespaces (default: all)', values.namespaceList),
    flag('--selector <labels>', 'serve only pools with these labels', values.labelSelector),
    flag(
      '--trusted-namespaces <a,b>',
      "where pools may use the controller's cloud identity and its cluster's Nodes (default: its own)",
      values.namespaceList,
    ),
    flag('--leader-elect [true|false]', 'act only while holding the lease', values.trueOrFalse).default(true),
    flag('--lease-name <name>', "the Lease, in the controller's namespace", values.objectName).default('workerpool'),
    flag(
      '--listen <host:port>',
      'serves /metrics, /healthz and /readyz (default: :8080 in a pod, otherwise a free loopback port)',
      values.listenAddress,
    ),
    flag('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'),
  ]);
  return addCloudFlags(command);
}

function fileNamedBy(variable: string, env: Environment): string | undefined {
  const path = env[variable] || undefined;
  if (path && !existsSync(path)) throw new Error(`${variable} names a file that does not exist: ${path}`);
  return path;
}

/** The ids alone are no identity: Azure's other tools use the same variables beside a client secret. */
function azureIdentity(env: Environment): CloudSettings['azure']['identity'] {
  const tokenFile = fileNamedBy('AZURE_FEDERATED_TOKEN_FILE', env);
  if (!tokenFile) return undefined;
  const { AZURE_TENANT_ID: tenantID, AZURE_CLIENT_ID: clientID } = env;
  if (tenantID && clientID) return { tenantID, clientID, tokenFile };
  throw new Error(`AZURE_FEDERATED_TOKEN_FILE is set, but ${tenantID ? 'AZURE_CLIENT_ID' : 'AZURE_TENANT_ID'} is not`);
}

export function cloudSettings(flags: CloudFlags, env: Environment): CloudSettings {
  const usualMetadata = env.KUBERNETES_SERVICE_HOST ? 'http://metadata.google.internal' : undefined;
  const hetzner = flags.hetznerEndpoint;
  return {
    azure: { endpoint: flags.azureEndpoint, authorityHost: flags.azureAuthorityHost, identity: azureIdentity(env) },
    gcp: {
      endpoint: flags.gcpEndpoint,
      credentialsFile: fileNamedBy('GOOGLE_APPLICATION_CREDENTIALS', env),
      metadataEndpoint: flags.gcpMetadataEndpoint ?? usualMetadata,
    },
    hetzner: { endpoint: hetzner.endsWith('/v1') ? hetzner : `${hetzner}/v1` },
  };
}

export function processConfig(flags: ControllerFlags, env: Environment): ProcessConfig {
  const { kubeconfig, context, namespace, trustedNamespaces, leaderElect, leaseName, logLevel } = flags;
  return {
    kubeconfig,
    context,
    clusterID: flags.clusterId,
    namespace,
    namespaces: flags.namespaces ?? [],
    selector: flags.selector || undefined,
    trustedNamespaces,
    leaderElect,
    leaseName,
    listen: flags.listen ?? (env.KUBERNETES_SERVICE_HOST ? { port: 8080 } : { host: '127.0.0.1', port: 0 }),
    logLevel,
    clouds: cloudSettings(flags, env),
  };
}
