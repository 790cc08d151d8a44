export type { Connection } from './connection.ts';
export { parseInlineKubeconfig } from './kubeconfig-inline.ts';
export { loadConnection } from './kubeconfig-own.ts';
