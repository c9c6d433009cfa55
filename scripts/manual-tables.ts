// The manual's tables, from those that the programs use.
import { DISPOSITIONS, EXIT_CODES, rowOf, TOPICS } from '../lib/system/reasons.ts';
import { SETTINGS } from '../lib/task/settings.ts';

const INTRODUCTION = `# Reasons

Each refusal and each step of a recovery has one of these codes, which stay the same between releases. A message
says more, in words that may change. [Base sync's stops](base-sync.md) are listed on its own page.
\`make build\` writes this page from \`lib/system/reasons.ts\`.

The exit status is that of \`recover\` in the first table, and elsewhere the usual one of a command that refuses.
[FirstMate's verbs](reference.md#exit-codes) keep their own. A recovery that meets a code of another table
escalates, unless the row says otherwise.`;

export function reasonsPage(): string {
  const sections = Object.entries(TOPICS).map(([topic, rows]) => {
    const lines = Object.keys(rows).map((code) => rowText(code, topic));
    return [
      `## ${topic}\n`,
      '| Code | Exit | Meaning | Way out |',
      '| --- | --- | --- | --- |',
      ...lines,
    ].join('\n');
  });
  return `${[INTRODUCTION, ...sections].join('\n\n')}\n`;
}

function rowText(code: string, topic: string): string {
  const isRecovery = topic === 'Recovery';
  const { disposition, exit, means, remedy = '' } = rowOf(code);
  const status = isRecovery ? DISPOSITIONS[disposition] : EXIT_CODES[exit];
  const note = isRecovery || disposition !== 'escalated' ? `, \`${disposition}\`` : '';
  return `| \`${code}\` | ${topic === 'Alerts' ? '' : status}${note} | ${means} | ${remedy} |`;
}

/** The page with its table of timers and counts written anew. */
export function withSettings(page: string): string {
  const heading = '| Setting | Default | Meaning |\n| --- | --- | --- |\n';
  const rows = Object.entries(SETTINGS).map(
    ([name, [value, meaning]]) => `| \`${name}\` | ${value} | ${meaning} |\n`,
  );
  const [before, after] = page.split(heading);
  if (after === undefined) throw new Error('the reference has no table of settings');
  return [before, heading, ...rows, after.replace(/^(\|.*\n)+/, '')].join('');
}
