import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createKubeApi } from '../../../src/kube/client.ts';
import { loadConnection } from '../../../src/kube/kubeconfig.ts';
import type { KubeApi } from '../../../src/kube/api.ts';
import { systemClock } from '../../../src/model/clock.ts';
import { type ControlPlane, kubeconfigText, startControlPlane } from '../../../src/sandbox/control-plane.ts';
import type { Environment } from '../../../src/sandbox/environment.ts';
import { FEDERATED_TOKEN } from '../../../src/sandbox/simulated/azure/login.ts';
import { GCP_SUBJECT_TOKEN } from '../../../src/sandbox/simulated/gcp/auth.ts';
import { type Cluster, HOME_NAMESPACE } from './cluster.ts';
import { LocalController } from './local-controller.ts';
import { openRelay } from './relay.ts';

/** A control plane on loopback. No kubelet runs, so this starts what a Deployment's pod would, as a process. */
export class LocalCluster implements Cluster<LocalController> {
  plane!: ControlPlane;
  #api!: KubeApi;
  #dir = '';
  readonly #controllers: LocalController[] = [];

  async open(dir: string) {
    this.#dir = dir;
    this.plane = await startControlPlane({ dir, controllers: true });
    const { kubeconfig } = this.plane;
    this.#api = createKubeApi(await loadConnection({ kubeconfig }), systemClock);
    return { kubeconfig, host: '127.0.0.1', values: {} };
  }

  async controller(name: string, sandbox: Environment) {
    const root = join(this.#dir, name);
    const path = `/apis/apps/v1/namespaces/${HOME_NAMESPACE}/deployments/${name}`;
    const pod = (await this.#api.request({ method: 'GET', path })).spec.template.spec;
    const [{ args, env: variables, volumeMounts }] = pod.containers;

    // Mounts land under `root`, and the chart's links to Google's token services lead to the sandbox's.
    const localised = (text: string) =>
      text
        .replaceAll('/var/run/', `${root}/`)
        .replaceAll(/(?<=_url": ")https:\/\/[^/]+/g, sandbox.WORKERPOOL_GCP_ENDPOINT);
    for (const { name: volume, mountPath } of volumeMounts) {
      for (const [key, text] of await this.#filesOf(pod.volumes.find((each) => each.name === volume))) {
        const file = join(localised(mountPath), key);
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, localised(text));
      }
    }

    const { status } = await this.#api.request({
      method: 'POST',
      path: `/api/v1/namespaces/${HOME_NAMESPACE}/serviceaccounts/${pod.serviceAccountName}/token`,
      body: { spec: { expirationSeconds: 7200 } },
    });
    const relay = await openRelay(this.plane.server);
    const kubeconfig = join(root, 'kubeconfig');
    writeFileSync(kubeconfig, kubeconfigText({ server: relay.url, ca: this.plane.ca, token: status.token }));
    const env = {
      ...Object.fromEntries(variables.map((variable) => [variable.name, localised(variable.value)])),
      KUBECONFIG: kubeconfig,
    };
    const controller = new LocalController({ dir: root, args, env, relay });
    this.#controllers.push(controller);
    return controller;
  }

  async #filesOf(volume) {
    const files: [string, string][] = [];
    for (const { configMap, serviceAccountToken: token } of volume.projected?.sources ?? [volume]) {
      if (token) {
        // The simulated clouds trust one fixed token each, in place of the cluster's issuer.
        files.push([token.path, token.audience.includes('Azure') ? FEDERATED_TOKEN : GCP_SUBJECT_TOKEN]);
        continue;
      }
      const path = `/api/v1/namespaces/${HOME_NAMESPACE}/configmaps/${configMap.name}`;
      const { data } = await this.#api.request({ method: 'GET', path });
      files.push(...(configMap.items?.map((item) => [item.path, data[item.key]]) ?? Object.entries(data)));
    }
    return files;
  }

  async close() {
    await Promise.all(this.#controllers.map((controller) => controller.close()));
    this.#api?.close();
    await this.plane?.stop();
  }
}
