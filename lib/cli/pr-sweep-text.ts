import { formatBudget } from '../custody/budget.ts';
import type { Item, ItemDecision } from '../pr-sweep/record.schema.ts';
import { isOpenWrite, isUncertain } from '../pr-sweep/record.ts';
import type { SweepReport } from '../pr-sweep/report.schema.ts';
import { oneLine } from '../system/text.ts';

/** Paragraphs for a person or an agent. The last line is the next command. */
export function renderReport(report: SweepReport, verb: string): string {
  const { message, error, next, nextWhen } = report;
  const paragraphs = [
    error?.output ? quote(error.output) : [],
    message ? [oneLine(message)] : [],
    ...renderItems(report),
    error ? [] : renderFacts(report),
    verb === 'resume' && !error ? renderPlan(report) : [],
    verb === 'show' && !error && !report.plan ? renderPlanForm(report) : [],
    renderScopeReview(report),
    [
      next
        ? `Next${nextWhen ? `, ${nextWhen}` : ''}: ${next.replaceAll('\n', '\\n')}`
        : 'Next: nothing, until there is new feedback',
    ],
  ];
  return paragraphs.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}

function renderFacts({ pullRequestUrl, phase, guard, route, budgets, attempts }: SweepReport): string[] {
  const { draft, mergeable, reviewDecision, unsettled } = route?.readiness ?? {};
  const facts = {
    'pull request': pullRequestUrl,
    readiness:
      route &&
      `${draft ? 'draft' : 'not a draft'}; mergeable: ${mergeable}; review: ${reviewDecision ?? 'none'}; unsettled: ${unsettled ?? 'too many to count'}`,
    phase,
    'in doubt': attempts && listDoubts(attempts).join(', '),
    budgets:
      budgets &&
      `publications ${formatBudget(budgets.publications)}, repairs ${formatBudget(budgets.repairs)}`,
    ticket: route?.ticket,
    guard,
  };
  return Object.entries(facts).flatMap(([name, value]) =>
    value ? `${name.padEnd(14)}${oneLine(value)}` : [],
  );
}

function listDoubts({ commit, push, resolutions, finalize }: NonNullable<SweepReport['attempts']>): string[] {
  const writes = resolutions.filter(isOpenWrite).map(({ step, threadId }) => `${step} in ${threadId}`);
  const others = Object.entries({ commit, push, checks: finalize }).filter(
    ([, attempt]) => attempt && isUncertain(attempt),
  );
  return [...others.map(([name]) => name), ...writes];
}

function renderPlan({ plan }: SweepReport): string[] {
  if (plan === null) return [];
  const decisions = plan.ledger.map(
    (decision) => `  ${decision.id} (${decision.kind}) ${describeDecision(decision)}`,
  );
  return ['The saved plan:', ...decisions, `  owned paths: ${oneLine(plan.ownedPaths.join(', ')) || 'none'}`];
}

function renderPlanForm({ feedback: [first], phase }: SweepReport): string[] {
  const ledger = first ? [{ ...first, disposition: 'addressed', note: '' }] : [];
  return [
    'A plan is JSON, kept outside the worktree, with one entry for every item:',
    `  ${JSON.stringify({ ledger, ...(phase === 'triage' && { ownedPaths: ['path/to/fix'] }) })}`,
    'A disposition is addressed, non-actionable or blocked. The note of a non-actionable thread is its reply.',
  ];
}

function renderScopeReview({ scopeReview, pendingScope }: SweepReport): string[] {
  if (!scopeReview || !pendingScope) return [];
  return [
    'Since the sweep began, these commits were made:',
    ...scopeReview.commits.map((commit) => `  ${oneLine(commit)}`),
    'They change paths that the plan does not own:',
    ...pendingScope.exactOutsidePaths.map((path) => `  ${oneLine(path)}`),
    `Read the whole diff: ${scopeReview.diff}`,
    "Compare it with the user's intent and with the plan. Adopt it only if all of it is intended;",
    'if any of it is unrelated or unclear, publish nothing and tell the user.',
  ];
}

function renderItems({ items = [], settled, plan }: SweepReport): string[][] {
  const decisions = new Map(plan?.ledger.map((decision) => [decision.id, decision]));
  const done = new Set(settled);
  return items.map((item) => {
    const decision = decisions.get(item.id);
    const lines = [
      oneLine(
        `${item.id} (${item.kind}) ${describeItem(item)}${done.has(item.id) ? ', settled earlier' : ''}`,
      ),
      ...(item.kind === 'thread' ? [] : quote(item.node.body)),
      ...(decision ? [`  decided ${describeDecision(decision)}`] : []),
    ];
    return item.kind === 'thread_comment' ? lines.map((line) => `  ${line}`) : lines;
  });
}

function describeItem({ kind, node }: Item): string {
  if (kind !== 'thread')
    return `by ${node.author?.login ?? 'a deleted user'}${kind === 'review' ? `, ${node.state}` : ''}`;
  const lines =
    node.line === null ? [node.originalStartLine, node.originalLine] : [node.startLine, node.line];
  const place = [node.path, lines.filter((line) => line !== null).join('-')].filter(Boolean).join(':');
  return `on ${place}, ${node.isResolved ? 'resolved' : 'open'}${node.isOutdated ? ', outdated' : ''}`;
}

function describeDecision({ disposition, commit, note }: ItemDecision): string {
  return oneLine(`${disposition}${commit ? ` in ${commit}` : ''}${note && `: ${note}`}`);
}

/** Each line of others' text is marked, so that none can pass for a line of ours. */
function quote(text: string): string[] {
  return text.trim() === ''
    ? []
    : text
        .trimEnd()
        .split(/\r?\n|[\u2028\u2029]/)
        .map((line) => `  | ${line}`);
}
