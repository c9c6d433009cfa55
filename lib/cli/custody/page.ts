import type { System } from '../../system/system.ts';
import type { Page } from '../../views/page.ts';
import { endProgress } from '../progress.ts';

/** Prints what `render` makes of standard output. It must paint all its text, which makes that inert. */
export function printPage(system: System, render: (page: Page) => string): void {
  endProgress();
  process.stdout.write(`${render(pageOf(system))}\n`);
}

export function pageOf({ env }: System): Page {
  const { isTTY, columns } = process.stdout;
  if (!isTTY) return { width: Infinity, coloured: false };
  return { width: columns || 80, coloured: !env.NO_COLOR && env.TERM !== 'dumb' };
}
