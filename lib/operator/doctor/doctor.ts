// What is wrong with a machine and a home, and the fix for each. It changes nothing.
import type { System } from '../../system/system.ts';
import { openHome } from '../../task/home.ts';
import { countOf } from '../format.ts';
import { type Page, paint, paragraph } from '../paint.ts';
import type { Finding } from './finding.schema.ts';
import { examine } from './finding.ts';
import {
  examineConfig,
  examineLayout,
  examineLocks,
  examineNotices,
  examineService,
  examineShims,
  examineWatcher,
} from './home.ts';
import { examineTasks } from './tasks.ts';
import { examineTools } from './tools.ts';

const LOOKS = {
  home: examineLayout,
  config: examineConfig,
  records: examineTasks,
  locks: examineLocks,
  watcher: examineWatcher,
  service: examineService,
  notify: examineNotices,
  shims: examineShims,
};
const TONES = { ok: 'green', warning: 'yellow', problem: 'red' } as const;
const LEVEL_WIDTH = 9;
const SUBJECT_WIDTH = 10;

export async function examineAll(system: System): Promise<Finding[]> {
  const home = examine('home', 'correct FM_HOME', async () => {
    const context = openHome(system);
    const fix = `check the files and their permissions in ${context.home.directory}`;
    const looks = Object.entries(LOOKS).map(([subject, look]) => examine(subject, fix, () => look(context)));
    return (await Promise.all(looks)).flat();
  });
  return (await Promise.all([examineTools(system), home])).flat();
}

export function renderFindings(findings: readonly Finding[], page: Page): string {
  const indent = LEVEL_WIDTH + SUBJECT_WIDTH;
  const lines = findings.flatMap(({ subject, level, detail, fix }) => {
    const lead =
      paint(page, TONES[level], level) +
      ' '.repeat(LEVEL_WIDTH - level.length) +
      subject.padEnd(SUBJECT_WIDTH);
    const remedy = fix === null ? [] : [' '.repeat(indent) + paint(page, 'cyan', `fix: ${fix}`)];
    return [paragraph(page, lead, indent, detail), ...remedy];
  });
  const count = (level: string): string =>
    countOf(findings.filter((each) => each.level === level).length, level);
  return [...lines, '', `${count('problem')}, ${count('warning')}`].join('\n');
}
