import { isMap, parseDocument } from 'yaml';
import { POOL_LABEL } from '../../api/names.ts';
import { CloudError } from '../../model/errors.ts';
import type { Blueprint } from '../driver.ts';

const KEY = 'AUTOSCALER_ENV_VARS';

function pairs(text: string | undefined, separator: string): Map<string, string> {
  const items = (text ?? '').split(separator).map((item) => item.trim());
  return new Map(items.filter(Boolean).map((item) => [item.split('=', 1)[0] ?? '', item.replace(/^[^=]*=?/, '')]));
}

const joined = (all: Map<string, string>, separator: string): string =>
  [...all].map(([key, value]) => `${key}=${value}`).join(separator);

function refuse(): never {
  throw new CloudError('invalid', 'spec.gcp.metadata.kube-env must be a YAML map.');
}

/** Adds what cluster-autoscaler must know of a Node before there is one. The pool's values win over those given. */
export function withAutoscalerHints(kubeEnv: string, { owner, spec, architecture }: Blueprint): string {
  const document = parseDocument(kubeEnv);
  if (document.errors.length > 0 || (document.contents && !isMap(document.contents))) refuse();
  const given = document.get(KEY);
  const hints = pairs(typeof given === 'string' ? given : '', ';');

  const labels = pairs(hints.get('node_labels'), ',');
  const wanted = Object.entries({ ...spec.node.labels, [POOL_LABEL]: owner.name });
  for (const [key, value] of wanted.sort(([a], [b]) => (a < b ? -1 : 1))) labels.set(key, value);
  hints.set('node_labels', joined(labels, ','));

  const taints = pairs(hints.get('node_taints'), ',');
  for (const { key, value = '', effect } of spec.node.taints ?? []) taints.set(key, `${value}:${effect}`);
  if (taints.size > 0) hints.set('node_taints', joined(taints, ','));

  hints.set('arch', architecture);
  if (!hints.has('os')) hints.set('os', 'linux');
  document.set(KEY, joined(hints, ';'));
  try {
    return document.toString({ lineWidth: 0 });
  } catch {
    // An alias with no anchor is noticed only here.
    return refuse();
  }
}
