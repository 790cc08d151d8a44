import { API_VERSION } from './names.ts';
import type { OpenApiSchema } from './openapi.ts';
import type { Rule } from './rules.ts';

const INTRODUCTION = `# WorkerPool reference

<!-- Generated from src/api by scripts/generate.ts. Do not edit. -->

\`${API_VERSION}\`, namespaced, short name \`wp\`, with \`status\` and \`scale\` subresources. \`kubectl explain wp.spec\`
shows the same descriptions. The API server enforces every limit below, and \`workerpool validate\` checks offline all
but those on edits. An immutable field cannot be added or removed either. Fields in **bold** are required whenever
their parent is given.`;

interface Field {
  readonly path: string;
  readonly schema: OpenApiSchema;
  readonly required: boolean;
}

function fieldsOf(parent: OpenApiSchema, prefix: string): Field[] {
  return Object.entries(parent.properties ?? {}).flatMap(([name, schema]) => [
    { path: prefix + name, schema, required: parent.required?.includes(name) ?? false },
    ...fieldsOf(schema.items ?? schema, `${prefix}${name}${schema.items ? '[]' : ''}.`),
  ]);
}

/** Every rule, under the path of the field that it blames. */
function rulesByField(root: OpenApiSchema): Map<string, Rule[]> {
  const blamed = [{ path: '', schema: root }, ...fieldsOf(root, '.')].flatMap(({ path, schema }) =>
    [schema, schema.items]
      .flatMap((part) => part?.['x-kubernetes-validations'] ?? [])
      .map((rule) => ({ ...rule, field: (path + (rule.fieldPath ?? '')).slice(1) })),
  );
  return Map.groupBy(blamed, (rule) => rule.field);
}

function typeOf(schema: OpenApiSchema): string {
  if (schema.enum) return schema.enum.map((value) => `\`${value}\``).join(', ');
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  return schema.additionalProperties ? 'map' : (schema.type ?? 'integer or string');
}

function limitsOf(schema: OpenApiSchema, rules: Rule[]): string[] {
  const most = schema.maxItems ?? schema.maxProperties;
  const bounded = schema.maximum !== undefined && schema.maximum < Number.MAX_SAFE_INTEGER;
  return [
    ...(bounded ? [`${schema.minimum} to ${schema.maximum}`] : []),
    ...(most === undefined ? [] : [`at most ${most} entries`]),
    ...(schema.type === 'string' && (schema.maxLength ?? 0) <= 90 && schema.maxLength
      ? [`at most ${schema.maxLength} characters`]
      : []),
    // A message states the limit and then a remedy, which a table does not need.
    ...rules.map(({ message }) => message.replace(/;.*/, '').replace(/^\w+ is immutable: .*/, 'immutable')),
  ];
}

function table(fields: Field[], strip: string, rules: Map<string, Rule[]>): string {
  const escape = (text: string): string => text.replaceAll(/[|<>\\*_]/g, '\\$&');
  const rows = fields.map(({ path, schema, required }) => {
    const name = `\`${path.slice(strip.length + 1)}\``;
    const byDefault = ['object', 'undefined'].includes(typeof schema.default)
      ? ''
      : `\`${JSON.stringify(schema.default)}\``;
    const limits = limitsOf(schema, rules.get(path) ?? []).map(escape);
    const cells = [required ? `**${name}**` : name, typeOf(schema), byDefault, escape(schema.description ?? '')];
    return `| ${[...cells, limits.join('<br>')].join(' | ')} |`;
  });
  return ['| Field | Type | Default | Meaning | Limits |', '|---|---|---|---|---|', ...rows].join('\n');
}

/** The text of docs/reference.md. */
export function referencePage(root: OpenApiSchema): string {
  const fields = fieldsOf(root, '');
  const rules = rulesByField(root);
  const sections = ['spec', 'spec.azure', 'spec.gcp', 'spec.hetzner', 'status'];
  const sectionOf = ({ path }: Field): string | undefined => sections.findLast((name) => path.startsWith(`${name}.`));
  const parts = sections.flatMap((section) => [
    `## ${section}`,
    fields.find(({ path }) => path === section)?.schema.description,
    ...(rules.get(section) ?? []).map(({ message }) => `${message.charAt(0).toUpperCase()}${message.slice(1)}.`),
    table(
      fields.filter((field) => sectionOf(field) === section),
      section,
      rules,
    ),
  ]);
  return `${[INTRODUCTION, ...parts].join('\n\n')}\n`;
}
