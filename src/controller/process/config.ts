import type { CloudSettings } from '../../clouds/driver.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export interface ListenAddress {
  /** Without one, every interface. */
  readonly host?: string;
  readonly port: number;
}

/** The checked flags. What is left out has a default that only the cluster connection can give. */
export interface ProcessConfig {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly clusterID?: string;
  readonly namespace?: string;
  readonly namespaces: readonly string[];
  readonly selector?: string;
  readonly trustedNamespaces?: readonly string[];
  readonly leaderElect: boolean;
  readonly leaseName: string;
  readonly listen: ListenAddress;
  readonly logLevel: LogLevel;
  readonly clouds: CloudSettings;
}
