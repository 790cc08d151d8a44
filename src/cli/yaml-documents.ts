import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, type Tags, visit } from 'yaml';
import type { FieldPath } from '../api/check.ts';

export interface Position {
  readonly line: number;
  readonly column: number;
}

export interface YamlDocument {
  /** Undefined when the document has errors. */
  readonly value: unknown;
  readonly errors: readonly (Position & { readonly message: string })[];
  /** Where a field is or, if it is missing, where its nearest parent is. */
  locate(path: FieldPath): Position;
}

/** kubectl reads YAML 1.1, where `no` is false, but leaves dates and times such as 12:30 as text. */
function kubectlTags(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === 'string' || !(tag.format === 'TIME' || tag.tag.endsWith(':timestamp')));
}

export function parseYamlDocuments(text: string): YamlDocument[] {
  const lineCounter = new LineCounter();
  const at = (offset: number): Position => {
    const { line, col } = lineCounter.linePos(offset);
    return { line, column: col };
  };
  // Pretty errors quote the source, which may be a Secret. The parser's own check of keys takes quadratic time.
  const options = { lineCounter, customTags: kubectlTags, prettyErrors: false, uniqueKeys: false };
  return parseAllDocuments(text, { ...options, version: '1.1', logLevel: 'error' }).map((document) => {
    const locate = (path: FieldPath): Position => at(offsetOf(document, path));
    const failed = (offset: number, message: string): YamlDocument => ({
      value: undefined,
      errors: [{ ...at(offset), message }],
      locate,
    });
    // Errors after the first are mostly its echoes.
    const [error] = document.errors;
    if (error) return failed(error.pos[0], error.code === 'RESOURCE_EXHAUSTION' ? 'nested too deeply' : error.message);
    try {
      const repeated = repeatedKey(document);
      if (repeated) return failed(repeated.offset, `the key ${repeated.key} is given twice`);
      const value: unknown = document.toJS();
      return { value, errors: [], locate };
    } catch (cause) {
      return failed(document.range[0], cause instanceof Error ? cause.message : String(cause));
    }
  });
}

function repeatedKey(document: Document): { key: string; offset: number } | undefined {
  let repeated: { key: string; offset: number } | undefined;
  visit(document, {
    Map(_, map) {
      const seen = new Set<string>();
      for (const { key } of map.items) {
        if (!isScalar(key) || key.source === '<<') continue;
        const name = JSON.stringify(String(key.value));
        if (seen.has(name)) repeated ??= { key: name, offset: key.range?.[0] ?? 0 };
        seen.add(name);
      }
    },
  });
  return repeated;
}

function offsetOf(document: Document, path: FieldPath): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const marker = pair?.key ?? node;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
  }
  return offset;
}
