// Providers store an unset attribute as null, "", 0 or [], and a single nested block as a list.
import { z } from 'zod';
import { isObject } from '../api/check.ts';
import { firstIssue, type Resource } from './state.ts';

/** Why a group in the state becomes no pool. */
export class Unsupported extends Error {}

export const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);

export const number = z
  .number()
  .nullish()
  .transform((value) => value || undefined);

export const flag = z
  .boolean()
  .nullish()
  .transform((value) => value ?? undefined);

export const textMap = z
  .record(z.string(), z.string().nullable())
  .nullish()
  .transform((map) =>
    Object.fromEntries(
      Object.keys(map ?? {})
        .sort()
        .map((key) => [key, map?.[key] ?? '']),
    ),
  );

export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

export function blocks<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>[]> {
  return listOf(z.object(shape));
}

export function read<Schema extends z.ZodType>(resource: Resource, schema: Schema): z.output<Schema> {
  const { data, error } = schema.safeParse(resource.values);
  if (error) throw new Unsupported(`its state is incomplete or malformed (${firstIssue(error)})`);
  return data;
}

function isSet(value: unknown, levelsLeft = 20): boolean {
  if (typeof value !== 'object' || value === null || levelsLeft === 0) return Boolean(value);
  return Object.values(value).some((item) => isSet(item, levelsLeft - 1));
}

/**
 * A note that names, without their values, the attributes that are set but are absent from `parsed`. `harmless` lists
 * those that are computed, are Terraform's own, or change nothing about a machine.
 */
export function unmodelled(resource: Resource, parsed: unknown, harmless: string): string[] {
  const ignored = new Set(harmless.split(/\s+/));
  const walk = (given: unknown, kept: unknown, path: string): string[] => {
    if (ignored.has(path) || !isSet(given)) return [];
    if (kept === undefined) return [path];
    if (Array.isArray(given) && Array.isArray(kept))
      return given.flatMap((item, index) => walk(item, kept[index], path));
    if (!isObject(given) || !isObject(kept)) return [];
    return Object.keys(given).flatMap((key) => walk(given[key], kept[key], path ? `${path}.${key}` : key));
  };
  const paths = [...new Set(walk(resource.values, parsed, ''))];
  return paths.length > 0 ? [`not in the spec, and left as it is in the cloud: ${paths.join(', ')}`] : [];
}
