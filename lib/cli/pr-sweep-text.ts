import { formatBudget } from '../custody/budget.ts';
import type { Comment, ItemDecision, Review, Thread } from '../pr-sweep/record.schema.ts';
import { isOpenWrite, isUncertain } from '../pr-sweep/record.ts';
import type { SweepReport } from '../pr-sweep/report.schema.ts';
import { countOf, oneLine } from '../system/text.ts';

const OMISSIONS = {
  size: 'The rest is too long to keep; it is at that address.',
  'no-write-access': 'Its author has no write access, so it is left to the operator. Do not look it up.',
};

/** Paragraphs for a person or an agent. The last line is the next command. */
export function renderReport(report: SweepReport, verb: string): string {
  const { message, error, next, nextWhen } = report;
  const paragraphs = [
    error?.output ? quote(error.output) : [],
    message ? [oneLine(message)] : [],
    ...renderItems(report),
    error ? [] : renderFacts(report),
    ['resume', 'begin'].includes(verb) && !error ? renderPlan(report) : [],
    report.items && !report.plan ? renderPlanForm(report) : [],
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
  const facts = {
    'pull request': pullRequestUrl,
    readiness: route && describeReadiness(route.readiness),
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

function describeReadiness(readiness: NonNullable<SweepReport['route']>['readiness']): string {
  const { draft, mergeable, reviewDecision, unsettled } = readiness;
  return [
    draft && 'a draft',
    { MERGEABLE: 'no conflict with its base', CONFLICTING: 'conflicts with its base' }[mergeable],
    reviewDecision && plain(reviewDecision),
    unsettled === null ? 'too much feedback to count' : `${countOf(unsettled, 'item')} unsettled`,
  ]
    .filter(Boolean)
    .join('; ');
}

/** One of GitHub's constants, such as CHANGES_REQUESTED. */
function plain(constant: string): string {
  return constant.toLowerCase().replaceAll('_', ' ');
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

function renderPlanForm({ undecided = [], phase }: SweepReport): string[] {
  const ledger = undecided.map((id) => ({ id, disposition: 'addressed' }));
  return [
    'A plan is JSON, kept outside the worktree. It needs only these entries:',
    `  ${JSON.stringify({ ledger, ...(phase === 'triage' && { ownedPaths: ['path/to/fix'] }) })}`,
    'A disposition is addressed, non-actionable or blocked. A non-actionable thread needs a "note", its reply.',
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

function renderItems({ items = [], settled = [], blocked = [], plan }: SweepReport): string[][] {
  const decisions = new Map(plan?.ledger.map((decision) => [decision.id, decision]));
  return items.map((item) => {
    const { id, kind, node } = item;
    const decision = decisions.get(id);
    const marks = [
      ...(kind === 'thread' ? describeThread(node) : describeWriting(node)),
      settled.includes(id) && 'settled earlier',
      blocked.includes(id) && 'left to a person',
    ];
    const lines = [
      oneLine(
        `${id} (${kind}) ${marks.filter(Boolean).join(', ')}${kind === 'thread' ? '' : `: ${node.url}`}`,
      ),
      ...quote(kind === 'thread' ? (node.diffHunk ?? '') : node.body),
      ...(kind !== 'thread' && node.omitted ? [`  ${OMISSIONS[node.omitted.why]}`] : []),
      ...(decision ? [`  decided ${describeDecision(decision)}`] : []),
    ];
    return kind === 'thread_comment' ? lines.map((line) => `  ${line}`) : lines;
  });
}

function describeWriting(node: Comment | Review): (string | false)[] {
  const { author, authorAssociation: role, isMinimized, minimizedReason } = node;
  const standing = role && ` (${role === 'NONE' ? 'no part in the project' : plain(role)})`;
  return [
    `by ${author?.login ?? 'a deleted user'}${standing ?? ''}`,
    'state' in node && plain(node.state),
    isMinimized === true && `hidden${minimizedReason ? ` as ${plain(minimizedReason)}` : ''}`,
  ];
}

function describeThread(node: Thread): (string | false)[] {
  const lines =
    node.line === null ? [node.originalStartLine, node.originalLine] : [node.startLine, node.line];
  const place = [node.path, lines.filter((line) => line !== null).join('-')].filter(Boolean).join(':');
  return [`on ${place}`, node.isResolved ? 'resolved' : 'open', node.isOutdated && 'outdated'];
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
