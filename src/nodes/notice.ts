interface NodeCondition {
  readonly type: string;
  readonly status: string;
  readonly message?: string;
}

/** Azure's node problem detector. */
const ENDING_CONDITIONS = new Set(['PreemptionScheduled', 'PreemptScheduled', 'TerminateScheduled']);
/** Its catch-all condition also announces freezes, reboots and redeploys, which a machine survives. */
const ENDING_EVENT = /\b(Preempt|Terminate) ?(Scheduled|Started)/;

const ENDING_TAINTS = new Set([
  'cloud.google.com/impending-node-termination',
  'aks-node-termination-handler/preempt',
  'aks-node-termination-handler/terminate',
]);

function announcesEnd({ type, status, message = '' }: NodeCondition): boolean {
  // The kubelet joins all of its reasons for not being ready into one message.
  if (type === 'Ready') return status === 'False' && message.includes('node is shutting down');
  if (status !== 'True') return false;
  return ENDING_CONDITIONS.has(type) || (type === 'VMEventScheduled' && ENDING_EVENT.test(message));
}

/** The signal, if any, by which a Node says that its machine is about to end. */
export function noticeOf(conditions: readonly NodeCondition[], taints: readonly { key: string }[]): string | undefined {
  const condition = conditions.find(announcesEnd);
  if (condition) return condition.type === 'Ready' ? 'graceful shutdown' : `condition ${condition.type}`;
  const taint = taints.find(({ key }) => ENDING_TAINTS.has(key));
  return taint && `taint ${taint.key}`;
}
