import type { Pool } from '../../api/pool.ts';
import type { Sources } from '../../controller/observe/sources.ts';
import { keyOf } from '../../controller/scope.ts';
import type { Secret } from '../../controller/secrets.ts';
import { digest } from '../../model/digest.ts';
import type { Neighbours } from '../../plan/chain.ts';
import type { ClusterFlags, DataFormat, ObserverFlags } from '../cluster-flags.ts';
import { type Manifests, readPoolManifests, type SecretManifest } from '../manifests.ts';
import { overlay } from './edits.ts';
import { directSources } from './observe.ts';
import { printable, printData } from './output.ts';
import { planText } from './plan-text.ts';
import { planOne, type Subject } from './pool-plan.ts';
import { listPools, scopeText, selectPools, type Session, withSession } from './session.ts';

export interface PlanFlags extends ClusterFlags, ObserverFlags {
  readonly filename?: string[];
  readonly exitCode?: boolean;
  readonly output?: DataFormat;
}

const EXIT_CHANGED = 2;
const keyOfPool = ({ metadata }: Pool): string => keyOf(metadata.namespace, metadata.name);

function namespaceOf({ flags, namespace }: Session, { metadata, file, line }: Manifests['pools'][number]): string {
  if (flags.namespace && metadata.namespace && metadata.namespace !== flags.namespace) {
    throw new Error(`${file}:${line}: ${metadata.name} is in namespace ${metadata.namespace}, not ${flags.namespace}`);
  }
  return metadata.namespace || namespace;
}

/** The pools to plan, and every pool of their namespaces as it would be afterwards. */
async function gather(session: Session, names: string[], files?: Manifests): Promise<[Subject[], Pool[]]> {
  const selected = files ? [] : await selectPools(session, names);
  const namespaces = new Set([
    ...selected.map(({ metadata }) => metadata.namespace),
    ...(files?.pools ?? []).map((manifest) => namespaceOf(session, manifest)),
  ]);
  const listed = await Promise.all([...namespaces].map((namespace) => listPools(session.api, namespace)));
  const stored = new Map<string, Pool>(listed.flat().map((pool) => [keyOfPool(pool), pool]));
  const subjects: Subject[] =
    files?.pools.map((manifest) => {
      const namespace = namespaceOf(session, manifest);
      const live = stored.get(keyOf(namespace, manifest.metadata.name));
      return { live, pool: overlay(manifest, namespace, live) };
    }) ?? selected.map((pool) => ({ pool, live: pool }));
  for (const { pool } of subjects) stored.set(keyOfPool(pool), pool);
  return [subjects, [...stored.values()]];
}

function neighboursIn(pools: readonly Pool[], namespace: string): Neighbours {
  const here = pools.filter(({ metadata }) => metadata.namespace === namespace);
  return {
    named: (name) => here.find(({ metadata }) => metadata.name === name),
    naming: (name) => here.filter(({ spec }) => spec.fallback?.pool === name),
  };
}

/** With the digest that it will have once it is stored, or it would look like changed credentials. */
function asStored({ data }: SecretManifest): Secret {
  const entries = Object.entries(data).map(([key, value]) => [key, Buffer.from(value)] as const);
  const encoded = Object.fromEntries(entries.map(([key, value]) => [key, value.toString('base64')]));
  return { data: new Map(entries), digest: digest(encoded) };
}

export async function runPlan(names: string[], flags: PlanFlags): Promise<void> {
  if (flags.filename && (names.length > 0 || flags.allNamespaces || flags.selector)) {
    throw new Error('-f cannot be combined with names, -A or -l');
  }
  const files = flags.filename && (await readPoolManifests(flags.filename));
  await withSession(flags, async (session) => {
    const [subjects, pools] = await gather(session, names, files);
    if (subjects.length === 0) throw new Error(`no WorkerPool to plan in ${scopeText(session)}`);
    const inUse = files ? subjects.map(({ pool }) => pool.metadata.namespace) : [session.namespace];
    const secrets = new Map(
      files?.secrets.map((each) => [keyOf(each.namespace ?? session.namespace, each.name), each]),
    );
    const done = new AbortController();
    const direct = await directSources(session, flags, inUse, done.signal);
    const sources: Sources = {
      ...direct,
      neighbours: (namespace) => neighboursIn(pools, namespace),
      secret: async (namespace, name) => {
        const given = secrets.get(keyOf(namespace, name));
        return given ? asStored(given) : direct.secret(namespace, name);
      },
    };
    const planning = Promise.all(subjects.map((subject) => planOne(session.api, sources, subject)));
    const plans = await planning.finally(() => done.abort());

    const changed = plans.some((plan) => plan.changed);
    if (flags.output) printData({ changed, pools: plans }, flags.output);
    else console.log(planText(plans));
    if (changed && flags.exitCode) process.exitCode = EXIT_CHANGED;
    for (const { namespace, name, error } of plans) {
      if (!error) continue;
      console.error(`error: ${namespace}/${name}: ${printable(error.message)}`);
      process.exitCode = 1;
    }
  });
}
