export interface Row {
  readonly measure: string;
  readonly measured: string;
  readonly target: string;
  /** Undefined for a figure that has no target. */
  readonly met?: boolean;
}

const figure = (value: number): string =>
  Number.isFinite(value) ? value.toLocaleString('en-US', { maximumFractionDigits: value < 30 ? 1 : 0 }) : 'never';

export const amount = (value: number, unit: string): string => `${figure(value)}${unit}`;

const shown = (value: number, unit: string, note?: string): string => amount(value, unit) + (note ? ` (${note})` : '');

export function atMost(measure: string, value: number, limit: number, unit: string, note?: string): Row {
  return { measure, measured: shown(value, unit, note), target: `≤ ${amount(limit, unit)}`, met: value <= limit };
}

export function atLeast(measure: string, value: number, limit: number, unit: string, note?: string): Row {
  return { measure, measured: shown(value, unit, note), target: `≥ ${amount(limit, unit)}`, met: value >= limit };
}

export function noted(measure: string, value: number, unit: string, note?: string): Row {
  return { measure, measured: shown(value, unit, note), target: '' };
}

/** By nearest rank, so always a sample that was taken. */
export function percentile(samples: readonly number[], rank: number): number {
  return samples.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((rank / 100) * samples.length) - 1)] ?? NaN;
}

export function spread(samples: readonly number[], unit: string): string {
  const [median, most] = [50, 100].map((rank) => amount(percentile(samples, rank), unit));
  return `median ${median}, max ${most}, n=${samples.length}`;
}

/** Markdown that also lines up in a terminal. */
export function tableOf(heads: readonly string[], lines: readonly (readonly string[])[]): string {
  const widths = heads.map((head, column) => Math.max(head.length, ...lines.map((line) => line[column]?.length ?? 0)));
  return [heads, widths.map((width) => '-'.repeat(width)), ...lines]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n');
}

export function resultTable(rows: readonly Row[]): string {
  const verdict = ({ met }: Row): string => (met === undefined ? '' : met ? 'met' : 'MISSED');
  return tableOf(
    ['Measure', 'Measured', 'Target', 'Result'],
    rows.map((row) => [row.measure, row.measured, row.target, verdict(row)]),
  );
}

export function progress(text: string): void {
  console.error(`${String(Math.round(process.uptime())).padStart(4)} s  ${text}`);
}
