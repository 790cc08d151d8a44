import { durationMs } from '../../../src/api/duration.ts';
import { NODE_ANNOTATIONS } from '../../../src/api/names.ts';
import type { SimulatedMachine } from '../../../src/sandbox/simulated/cloud.ts';
import { isCloud } from '../../world/network.ts';
import { isReady, type PoolObject } from '../../world/objects.ts';
import { poolOf, SECOND } from '../../world/world.ts';
import type { Referee } from '../referee.ts';
import { meaningOf, nodeOfCall } from '../requests.ts';

/** No controller can know of what happened this shortly before its request arrived. */
export const RACE_MS = 5 * SECOND;

const isDestroyed = ({ metadata, spec }: PoolObject) => metadata.deletionTimestamp && spec.deletionPolicy !== 'Orphan';

/** The stored choice of a machine. A MIG gives a member's next VM the same name, and deletes by name. */
function choiceOf({ ledger }: Referee, machine: SimulatedMachine) {
  const entries = ledger.lately(poolOf(machine)).flatMap(({ pool }) => pool.status?.retiring ?? []);
  return entries.findLast(({ id, name }) => id === machine.id || (machine.cloud === 'gcp' && name === machine.name));
}

/** A machine goes only by name, after its choice was stored and its Node drained. */
export function watchDeletions(referee: Referee) {
  const { world, ledger } = referee;
  const namedAt = new Map<string, number>();
  world.network.observers.add((call) => {
    if (call.kind !== 'write' || !isCloud(call)) return undefined;
    const { deletes } = meaningOf(world, call);
    for (const machine of deletes) if (!ledger.named.has(machine.id)) judgeDeletion(referee, machine);
    return () => {
      for (const { id, name } of call.status < 300 ? deletes : []) {
        ledger.named.add(id);
        namedAt.set(name, call.time);
      }
    };
  });
  ledger.onChange.add((before, after) => {
    if (before?.state !== 'running' || (after && after.state !== 'deleting')) return;
    const isNamed = ledger.named.has(before.id) || world.clock.now() - (namedAt.get(before.name) ?? 0) < RACE_MS;
    const wasChosen = before.cloud === 'gcp' && choiceOf(referee, before)?.committed;
    if (isNamed || wasChosen || world.struck.has(before.id)) return;
    referee.foul('shrink by name', `${before.name} was deleted, though no request named it`);
  });
}

function judgeDeletion(referee: Referee, machine: SimulatedMachine) {
  const { world } = referee;
  const pool = world.pool(poolOf(machine));
  const orphanedAt = pool && !isDestroyed(pool) ? pool.metadata.deletionTimestamp : undefined;
  // A dead machine goes without a stored choice, so the controller need not have heard of the pool's end yet.
  const unheard = machine.state !== 'running' && Date.parse(orphanedAt ?? '') >= referee.ledger.horizon;
  if (!pool || (orphanedAt && !unheard && !choiceOf(referee, machine))) {
    return referee.foul('touch only what is ours', `${machine.name} was deleted, though it was orphaned`);
  }
  if (machine.state !== 'running') return;
  // A MIG deletes by name, and may give a failed member a VM while the request is on its way.
  const bornAt = referee.ledger.lives.get(machine.id)?.born ?? 0;
  if (machine.cloud === 'gcp' && !world.nodeOf(machine) && world.clock.now() - bornAt < RACE_MS) return;
  const choice = choiceOf(referee, machine);
  if (!choice && !isDestroyed(pool)) {
    return referee.foul('a crash is harmless', `${machine.name} was deleted before that was stored`);
  }
  const node = world.nodeOf(machine);
  if (!node || !pool.spec.node.track) return;
  const { timeout, onTimeout } = pool.spec.drain;
  const waitedMs = world.clock.now() - Date.parse(choice?.since ?? '');
  if (onTimeout === 'Force' && waitedMs >= durationMs(timeout)) return;
  const changed = Date.parse(node.status.conditions.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? '');
  // A Node that is taken over while it still looks Ready shows no transition.
  const firstServed = referee.ledger.lives.get(machine.id)?.firstServed ?? 0;
  if (world.clock.now() - changed < RACE_MS || world.clock.now() - firstServed < RACE_MS) return;
  const pods = world.kubelets.clusterOf(machine.id)!.store.list('pods');
  const left = pods.find(
    ({ spec, metadata }) => spec.nodeName === machine.nodeName && (isReady(node) || !metadata.deletionTimestamp),
  );
  const fault = left ? `still ran ${left.metadata.name}` : node.spec.unschedulable ? undefined : 'was not cordoned';
  if (fault) referee.foul('drain before deleting', `${machine.name} was deleted while its Node ${fault}`);
}

/** What the controller does to Nodes and their pods. */
export function watchNodes(referee: Referee) {
  const { world, ledger } = referee;
  world.network.observers.add((call) => {
    const node = call.kind === 'write' && !isCloud(call) ? nodeOfCall(world, call) : undefined;
    const behind = node && world.kubelets.machineBehind(node);
    if (!behind) return undefined;
    ledger.update();
    const { name } = node.metadata;
    const machine = ledger.lives.get(behind.id)?.machine;
    const isLive = machine?.state === 'running' && !ledger.named.has(machine.id);
    // A providerID cannot change, so a Node with an earlier machine's is of no use to the one that took it over.
    const fits = (node.spec.providerID ?? behind.providerID) === behind.providerID;
    const { metadata, spec } = Object(call.body);
    return () => {
      if (call.status !== 200) return;
      if (call.method === 'DELETE' && call.path.includes('/pods/')) {
        referee.foul('drain before deleting', `a pod on ${name} was deleted, not evicted`);
      } else if (call.method === 'DELETE' && isLive && fits) {
        referee.foul('absence needs proof', `Node ${name} was deleted while its machine runs`);
      } else if ((spec?.unschedulable || call.path.includes('/eviction')) && isLive && !choiceOf(referee, behind)) {
        referee.foul('a crash is harmless', `the drain of ${name} began before it was stored`);
      }
      const stamped = ledger.lives.get(metadata?.annotations?.[NODE_ANNOTATIONS.machineID])?.machine;
      if (stamped && stamped.nodeName !== name) {
        referee.foul('a machine is its unique id', `Node ${name} was stamped with the id of ${stamped.name}`);
      }
    };
  });
}

/** Neither a pool nor the credentials that it needs may go before its machines. */
export function watchFinalizers(referee: Referee) {
  const { world } = referee;
  const { store } = world.management;
  store.listeners.add(({ resource, before, after }) => {
    if (after || before?.metadata.namespace !== 'default') return;
    const { name } = before.metadata;
    const owns = (pool: PoolObject) =>
      pool.spec.mode === 'Manage' &&
      pool.spec.deletionPolicy !== 'Orphan' &&
      pool.metadata.name !== referee.stranger?.name &&
      (!pool.spec.adopt || pool.metadata.finalizers) &&
      world.machines(pool.metadata.name).some(({ state }) => state !== 'deleting');
    if (resource === 'workerpools' && owns(before as PoolObject)) {
      referee.foul('deletion finishes', `pool ${name} went before its machines`);
    }
    const needs = ({ spec }: PoolObject) => [spec.credentialsRef?.name, spec.node.kubeconfigRef?.name].includes(name);
    const user = resource === 'secrets' && store.list('workerpools').find((pool) => needs(pool) && owns(pool));
    if (user) referee.foul('deletion finishes', `Secret ${name} went before the machines of ${user.metadata.name}`);
  });
}
