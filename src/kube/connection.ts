export interface KubeCredentials {
  /** PEM, as are `cert` and `key`. Without it, the system's authorities are trusted. */
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly headers?: Readonly<Record<string, string | string[] | undefined>>;
}

/** How to reach one API server. */
export interface Connection {
  /** May have a path, as behind a gateway, and has no trailing slash. */
  readonly server: string;
  /** The context's or the pod's namespace. */
  readonly namespace: string;
  readonly serverName?: string;
  readonly insecure?: boolean;
  /** A proxy's URL, or false for none. By default HTTPS_PROXY and NO_PROXY decide. */
  readonly proxy?: string | false;
  /** Asked before every request, since tokens and certificates rotate. */
  credentials(): Promise<KubeCredentials>;
}
