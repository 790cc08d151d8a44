import { type Cluster, HOME_NAMESPACE, runOn } from './cluster.ts';

/** The cluster that scripts/kind.sh has made, where the controller runs in a pod. */
export function kindCluster({ KIND_KUBECONFIG, KIND_HOST, KIND_IMAGE }: NodeJS.ProcessEnv): Cluster | undefined {
  if (!KIND_KUBECONFIG || !KIND_HOST || !KIND_IMAGE) return undefined;
  const [repository, tag] = KIND_IMAGE.split(':');
  let home = '';
  const kubectl = (line: string) => runOn(KIND_KUBECONFIG, home, 'kubectl', ['-n', HOME_NAMESPACE, ...line.split(' ')]);
  return {
    async open(dir) {
      home = dir;
      return {
        kubeconfig: KIND_KUBECONFIG,
        host: KIND_HOST,
        values: { image: { repository, tag, pullPolicy: 'Never' } },
      };
    },
    async controller(name) {
      const pods = `--selector=app.kubernetes.io/instance=${name}`;
      const replicas = await kubectl(`get deployment ${name} -o jsonpath={.spec.replicas}`);
      let earlier = '';
      const log = async () => `${earlier}\n${await kubectl(`logs ${pods} --tail=-1`)}`;
      return {
        log,
        async start() {
          await kubectl(`scale deployment ${name} --replicas=${replicas}`);
          await kubectl(`rollout status deployment ${name} --timeout=3m`);
        },
        async kill() {
          earlier = await log();
          await kubectl(`scale deployment ${name} --replicas=0`);
          await kubectl(`delete pods ${pods} --now --ignore-not-found`);
        },
      };
    },
    close: async () => {},
  };
}
