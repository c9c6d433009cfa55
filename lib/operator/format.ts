// Times and counts, as people read them.

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

/** In its largest unit, such as `40s` or `3h`. */
export function formatAge(seconds: number): string {
  const [unit, size] = UNITS.find(([, length]) => seconds >= length) ?? ['s', 1];
  return `${Math.floor(Math.max(0, seconds) / size)}${unit}`;
}

/** The local date and time of day, as `2027-01-02` and `08:54:16`. */
export function localTime(at: string | number): { day: string; time: string } {
  const date = new Date(at);
  const text = new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON() ?? '';
  return { day: text.slice(0, 10), time: text.slice(11, 19) };
}

export function countOf(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
