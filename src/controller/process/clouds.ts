import type { CloudName } from '../../api/spec.ts';
import type { Cloud, CloudContext, CloudSettings } from '../../clouds/driver.ts';

const LOADERS: Record<CloudName, (context: CloudContext, settings: CloudSettings) => Promise<Cloud>> = {
  azure: async (context, { azure }) => (await import('../../clouds/azure/index.ts')).createAzure(context, azure),
  gcp: async (context, { gcp }) => (await import('../../clouds/gcp/index.ts')).createGcp(context, gcp),
  hetzner: async (context, { hetzner }) =>
    (await import('../../clouds/hetzner/index.ts')).createHetzner(context, hetzner),
};

/** An SDK costs tens of MiB, so each is loaded when its first pool appears. A cloud is made once. */
export function lazyClouds(
  settings: CloudSettings,
  contextFor: (name: CloudName) => CloudContext,
  onLoaded: (name: CloudName, cloud: Cloud) => void = () => {},
): (name: CloudName) => Promise<Cloud> {
  const clouds = new Map<CloudName, Promise<Cloud>>();
  async function load(name: CloudName): Promise<Cloud> {
    const cloud = await LOADERS[name](contextFor(name), settings);
    onLoaded(name, cloud);
    return cloud;
  }
  return (name) => {
    const cloud = clouds.get(name) ?? load(name);
    clouds.set(name, cloud);
    return cloud;
  };
}
