export interface NodeTaint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
  readonly timeAdded?: string;
}

/** The few fields of a Node that are used. */
export interface NodeInfo {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  /** In canonical form. */
  readonly providerID?: string;
  readonly controlPlane: boolean;
  readonly ready: boolean;
  /** When `ready` last changed. */
  readonly since: number;
  readonly bootID?: string;
  /** When this process first saw it in this boot: only a later read of the cloud can say which machine it is. */
  readonly seenAt: number;
  readonly unschedulable: boolean;
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly NodeTaint[];
  /** Only those under workerpool.dev. */
  readonly annotations: Readonly<Record<string, string>>;
  readonly attachedVolumes: number;
  /** The signal by which it has announced its end. */
  readonly notice?: string;
}

/** A change to a Node, in which null removes. */
export interface NodePatch {
  readonly labels: Readonly<Record<string, string | null>>;
  readonly annotations: Readonly<Record<string, string | null>>;
  readonly taints?: readonly NodeTaint[];
  readonly unschedulable?: boolean;
}

export interface MatchedNodes {
  readonly byMachine: ReadonlyMap<string, NodeInfo>;
  /** Nodes whose machine is not listed. `superseded`: another machine now answers to the same name. */
  readonly leftBehind: readonly { readonly node: NodeInfo; readonly superseded: boolean }[];
}

export interface DrainProgress {
  readonly done: boolean;
  /** An eviction was refused. */
  readonly blocked: boolean;
  readonly message: string;
}
