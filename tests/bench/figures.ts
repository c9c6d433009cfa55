import fs from 'node:fs';

export function median(samples: number[]) {
  return samples.toSorted((one, other) => one - other)[Math.floor(samples.length / 2)];
}

export async function medianOf(rounds, measure: (round: number) => Promise<number>) {
  const samples: number[] = [];
  for (let round = 0; round < rounds; round++) samples.push(await measure(round));
  return median(samples);
}

export function ms(value: number | undefined) {
  if (value === undefined) return '';
  return value < 1000 ? `${value.toFixed(value < 10 ? 1 : 0)} ms` : `${(value / 1000).toFixed(2)} s`;
}

export function ratio(one: number | undefined, other: number | undefined) {
  return one === undefined || other === undefined
    ? ''
    : `${(one / other).toFixed(one / other < 2 ? 2 : one / other < 20 ? 1 : 0)}x`;
}

export function printTable(title, header: string[], rows: unknown[][]) {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n### ${title}\n\n${lines.join('\n')}`);
}

/** User and system time of a process and the children that it has waited for. */
export function cpuMs(pid) {
  return statMs(pid, 11, 15);
}

/** The same of our own children alone. */
export function childrenCpuMs() {
  return statMs('self', 13, 15);
}

/** When a process started, on the clock of `uptimeMs`. Both count in hundredths of a second. */
export function startedMs(pid) {
  return statMs(pid, 19, 20);
}

export function uptimeMs() {
  return Number.parseFloat(fs.readFileSync('/proc/uptime', 'utf8')) * 1000;
}

function statMs(pid, from, to) {
  const stat = fs.readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields.slice(from, to).reduce((sum, ticks) => sum + Number(ticks), 0) * 10;
}

export function residentMb(pid) {
  return Number(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}

/** ROUNDS=n overrides every benchmark's own number. */
export function roundsOr(usual: number) {
  return Number(process.env.ROUNDS || usual);
}

/** The rows that the command line's pattern selects by name. */
export function selected<T>(rows: Record<string, T>) {
  return Object.entries(rows).filter(([name]) => new RegExp(process.argv[2] ?? '').test(name));
}
