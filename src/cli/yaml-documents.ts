import {
  Composer,
  type CST,
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type Tags,
  visit,
} from 'yaml';
import type { FieldPath } from '../api/check.ts';
import { messageOf } from '../model/log.ts';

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

const MAX_DEPTH = 100;

export function parseYamlDocuments(text: string): YamlDocument[] {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const at = (offset: number): Position => {
    const { line, col } = lines.linePos(offset);
    return { line, column: col };
  };
  const failed = (offset: number, message: string): YamlDocument => ({
    value: undefined,
    errors: [{ ...at(offset), message }],
    locate: () => at(offset),
  });

  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  // A lone CR ends a line for kubectl, but not for this lexer.
  for (const lexeme of new Lexer().lex(text.replaceAll(/\r\n?/g, '\n'))) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > MAX_DEPTH) return [failed(parser.offset, `nested deeper than ${MAX_DEPTH} levels`)];
  }
  tokens.push(...parser.end());

  // The composer's own check of keys takes quadratic time.
  const composer = new Composer({ version: '1.1', customTags: kubectlTags, uniqueKeys: false, logLevel: 'error' });
  return Array.from(composer.compose(tokens), (document) => {
    // Errors after the first are mostly its echoes.
    const [error] = document.errors;
    if (error) return failed(error.pos[0], error.message);
    const repeated = repeatedKey(document);
    if (repeated) return failed(repeated.offset, `the key ${repeated.key} is given twice`);
    try {
      const value: unknown = document.toJS();
      return { value, errors: [], locate: (path) => at(offsetOf(document, path)) };
    } catch (cause) {
      return failed(document.range[0], messageOf(cause));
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
