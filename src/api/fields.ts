// Bounds and rules are metadata, enforced by the CRD and not by zod. So parsing stays cheap, and the controller can
// read any pool that an API server has stored, even one admitted by an earlier release's rules.
import { z } from 'zod';
import { DURATION } from './duration.ts';
import { format, matches, type Rule } from './rules.ts';

export const MAX_REPLICAS = 1000;

export function about(description: string, ...rules: Rule[]): z.GlobalMeta {
  return rules.length > 0 ? { description, 'x-kubernetes-validations': rules } : { description };
}

export function text(description: string, maxLength: number, ...rules: Rule[]): z.ZodString {
  return z.string().meta({ ...about(description, ...rules), maxLength });
}

export function integer(description: string, minimum: number, maximum: number): z.ZodInt {
  return z.int().meta({ description, minimum, maximum });
}

export function flag(description: string, byDefault: boolean): z.ZodDefault<z.ZodBoolean> {
  return z.boolean().describe(description).default(byDefault);
}

export function list<Item extends z.ZodType>(description: string, maxItems: number, item: Item): z.ZodArray<Item> {
  return z.array(item).meta({ description, maxItems });
}

export function textMap(
  description: string,
  maxProperties: number,
  maxLength: number,
): z.ZodRecord<z.ZodString, z.ZodString> {
  return z.record(z.string(), z.string().meta({ maxLength })).meta({ description, maxProperties });
}

export type IntOrString = z.ZodUnion<readonly [z.ZodInt, z.ZodString]>;

export function intOrString(meta: z.GlobalMeta): IntOrString {
  return z.union([z.int(), z.string()]).meta({ ...meta, 'x-kubernetes-int-or-string': true });
}

export function countOrPercent(description: string): IntOrString {
  return intOrString(
    about(description, {
      rule: `type(self) == int ? self >= 0 && self <= ${MAX_REPLICAS} : ${matches('self', /^(100|[1-9]?\d)%$/)}`,
      message: `must be a count from 0 to ${MAX_REPLICAS} without quotes, or a percentage from "0%" to "100%"`,
    }),
  );
}

export function duration(description: string, ...rules: Rule[]): z.ZodString {
  return text(description, 32, format(DURATION, 'a duration in h, m, s or ms, such as 90s or 1h30m'), ...rules);
}

export const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
export const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
export const LABEL_VALUE_FORM = 'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';
export const LABEL_KEY_FORM = `an optional lower-case DNS name and "/", then ${LABEL_VALUE_FORM}`;

/** A CEL test that `subject` is a Kubernetes label key. */
export function isLabelKey(subject: string): string {
  const syntax = new RegExp(`^(${DNS_SUBDOMAIN.source.slice(1, -1)}/)?[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?$`);
  return `${matches(subject, syntax)} && !${matches(subject, /^[^/]{254}/)}`;
}

export function objectName(description: string, maxLength = 253): z.ZodString {
  return text(description, maxLength, format(DNS_SUBDOMAIN, "the name of an object in the pool's own namespace"));
}
