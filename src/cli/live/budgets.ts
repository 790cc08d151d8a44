import { z } from 'zod';
import type { KubeApi } from '../../kube/api.ts';
import { needsEviction, type Pod, podsOn } from '../../nodes/pods.ts';
import { listAll } from './session.ts';

const requirementSchema = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).default([]) });
const budgetSchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string() }),
  spec: z.object({
    selector: z
      .object({
        matchLabels: z.record(z.string(), z.string()).default({}),
        matchExpressions: z.array(requirementSchema).default([]),
      })
      .nullish(),
  }),
  status: z.object({ disruptionsAllowed: z.number().default(0) }).prefault({}),
});
type Budget = z.output<typeof budgetSchema>;

export interface BlockingBudget {
  readonly namespace: string;
  readonly name: string;
  /** `Overlapping`: Kubernetes evicts no pod that two budgets cover. */
  readonly reason: 'NoDisruptionsAllowed' | 'Overlapping';
  readonly nodes: string[];
}

function covers({ metadata, spec: { selector } }: Budget, pod: Pod): boolean {
  if (!selector || metadata.namespace !== pod.metadata.namespace) return false;
  const labels = new Map(Object.entries(pod.metadata.labels));
  const meets = ({ key, operator, values }: z.output<typeof requirementSchema>): boolean => {
    const listed = values.some((value) => value === labels.get(key));
    return { In: listed, NotIn: !listed, Exists: labels.has(key), DoesNotExist: !labels.has(key) }[operator] ?? false;
  };
  return (
    Object.entries(selector.matchLabels).every(([key, value]) => labels.get(key) === value) &&
    selector.matchExpressions.every(meets)
  );
}

/** The PodDisruptionBudgets that, as things stand, would hold up the drain of one of these Nodes. */
export async function blockingBudgets(api: KubeApi, nodes: readonly string[]): Promise<BlockingBudget[]> {
  if (nodes.length === 0) return [];
  const budgets = z.array(budgetSchema).parse(await listAll(api, '/apis/policy/v1/poddisruptionbudgets'));
  const blocking = new Map<Budget, BlockingBudget>();
  for (const node of budgets.length > 0 ? nodes : []) {
    for (const pod of await podsOn(api, node)) {
      // Eviction asks no budget about a pod that has not started or is already ending.
      if (!needsEviction(pod) || pod.status.phase === 'Pending' || pod.metadata.deletionTimestamp) continue;
      const covering = budgets.filter((budget) => covers(budget, pod));
      for (const budget of covering.filter(({ status }) => covering.length > 1 || status.disruptionsAllowed === 0)) {
        const reason = covering.length > 1 ? 'Overlapping' : 'NoDisruptionsAllowed';
        const entry = blocking.get(budget) ?? { ...budget.metadata, reason, nodes: [] };
        if (!entry.nodes.includes(node)) entry.nodes.push(node);
        blocking.set(budget, entry);
      }
    }
  }
  return [...blocking.values()];
}
