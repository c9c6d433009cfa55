import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { describe, test } from 'node:test';
import { classifyStop, importRun } from '../../lib/base-sync/import/import.ts';
import { historyOf, nextAction } from '../../lib/base-sync/report.ts';
import { Sandbox, SHELL, standing } from '../support/base-sync.ts';
import { Death, dying } from '../support/mortal.ts';
import { sleeper } from '../support/processes.ts';

const EXHAUSTED =
  'main moved 1 commit(s) ahead of topic after 4 rebase(s); rebasing again would only race it';
const AT = '2026-01-02T03:04:05Z';
const WAIT = { node: 'base_sync', kind: 'disk', detail: 'no space', at: AT, cause: { Timeout: null } };

async function adopt(box, fields = {}) {
  const record = {
    schema: 16,
    id: '20260102-030405-ab12',
    repo: box.work,
    base_branch: 'main',
    instruction: 'Add two files.',
    status: 'blocked',
    origin: { task: 'queue-7' },
    released_to: null,
    config: { merge: { remote: 'origin' }, graph: { review_rounds: 6, gate_fix_rounds: 2 } },
    tally: { winner: 'B' },
    candidates: [
      { label: 'A', branch: 'loser', worktree: '/nowhere' },
      { label: 'B', branch: 'topic', worktree: box.work },
    ],
    passes: [{ index: 1, started_at: AT, end: { how: 'parked' } }],
    base_sync: { tip: box.tip, behind: 1, attempts: 4, conflict: EXHAUSTED },
    events: [{ at: AT, text: 'waiting for disk' }],
    ...fields,
  };
  box.write('magi/run.json', JSON.stringify(record));
  return importRun(await box.place(), `${box.directory}/magi/run.json`, box.read('magi/run.json'));
}

/** As magi leaves it: the real branch, half-way through a conflict, in a second worktree. */
function pauseInOldScratch(box) {
  const head = box.conflict();
  box.sh(
    'git fetch -q; git worktree add -qf "$BOX/magi/base-sync" topic; cd "$BOX/magi/base-sync"; ! git rebase origin/main',
  );
  const base_sync = { tip: box.tip, behind: 2, attempts: 1, conflict: null };
  const rebase_fixes = [{ agent: 'one', paths: ['shared'], finished: false, error: null, from: head }];
  return { base_sync, resource_block: WAIT, rebase_fixes };
}

describe('base-recovery: import', () => {
  test('an old exhausted record keeps its whole count, and an approval gives four slots', async (t) => {
    const box = new Sandbox(t);
    const base_sync = { tip: box.tip, behind: 1, attempts: 6, conflict: EXHAUSTED };
    const gate = { gate: [{ command: box.settings.gate, code: 0 }], gate_ran: true, gate_head: box.head };
    const run = await adopt(box, { base_sync, resource_block: WAIT, gate_fixes: [{}], ...gate });
    assert.equal(standing(run), 'stopped:exhausted:unrecorded 6/4 e0 #6');
    const {
      episodes: [episode],
      stop,
    } = run.base_sync_recovery;
    assert.deepEqual([episode.synced_head, episode.boundary, stop.unverified_sync], [null, null, false]);
    assert.deepEqual(
      [run.limits, run.gate_fixes.length, run.gate],
      [{ conflict: 3, review: 6, gate: 2 }, 1, null],
    );
    assert.deepEqual(await adopt(box), run);
    const source = box.read('magi/run.json');
    assert.equal(standing(await box.run()), 'stopped:exhausted 6/4 e0 #6');
    assert.equal(standing(await box.recover()), 'ready 1/4 e1 #7');
    assert.equal(box.read('magi/run.json'), source);
    box.moveBase();
    assert.equal((await box.run()).ordinal, 2);
  });

  test('only the exact words of exhaustion are exhaustion', () => {
    const classify = (text, attempts = 4) =>
      classifyStop(
        { remote: 'origin', base: 'main', branch: 'topic', base_sync: { behind: 1, attempts } },
        text,
      );
    const cases = {
      [EXHAUSTED]: 'exhausted',
      'main moved 1 commit(s) ahead of topic after 4 synchronization(s); synchronizing again would only race it':
        'exhausted',
      [`${EXHAUSTED}.`]: 'unknown',
      [EXHAUSTED.replace('1', '2')]: 'unknown',
      [EXHAUSTED.replace('topic', 'other')]: 'unknown',
      'topic is already in origin/main, but its pull request could not be closed (could not push); resume to retry':
        'closing_integrated_pr',
      'not rebasing over it: could not push': 'divergence',
      'origin refused the push': 'publication',
      'it could not be pushed': 'publication',
      'topic conflicts with main and did not rebase': 'conflict',
      'topic conflicts with main': 'unknown',
    };
    for (const [text, kind] of Object.entries(cases)) assert.equal(classify(text), kind, text);
    assert.equal(classify(EXHAUSTED, 3), 'unknown');
  });

  test('a pending approval of the oldest form is worth one slot', async (t) => {
    const box = new Sandbox(t, { gate: SHELL.once('moved', SHELL.moveBase) });
    const stop = { kind: 'exhausted', head: box.head, tip: box.tip, attempts: 4, detail: EXHAUSTED, at: AT };
    const approval = { run: '20260102-030405-ab12', task: 'queue-7', stop, at: AT, consumed: false };
    const run = await adopt(box, {
      base_sync_recovery: { stop, authorizations: [{ ...approval, consumed: true }, approval] },
    });
    assert.deepEqual([historyOf(run).approvals.length, historyOf(run).stops.length], [2, 1]);
    assert.equal(standing(await box.run()), 'stopped:exhausted 1/1 e1 #5');
    assert.equal(standing(await box.recover()), 'ready 1/4 e2 #6');
  });

  for (const [instruction, expected] of [
    ['Add two files.', /^Verified .*\(1\/4 in episode 2, 9 lifetime/],
    ['An earlier wording.', /because the instruction was edited/],
  ]) {
    test(`an approval given for "${instruction}" is checked against its bindings`, async (t) => {
      const box = new Sandbox(t);
      const { head, tip } = box;
      const stop = { kind: 'exhausted', head, tip, attempts: 8, detail: EXHAUSTED, at: AT };
      const episodes = [0, 1].map((id) => ({
        id,
        reason: 'any',
        used: 4,
        boundary: null,
        prior_boundaries: [],
      }));
      const scope = { tip, instruction, episode: 1 };
      const authorizations = [
        { task: 'queue-7', stop, scope, generation: 5, interval: true, at: AT, consumed: false },
      ];
      const operations = [{ id: 8, episode: 1, head, tip, finished: true }];
      const base_sync_recovery = { episodes, operations, stop, stops: [stop], authorizations };
      await adopt(box, { base_sync: { tip, behind: 1, attempts: 8 }, base_sync_recovery });
      assert.match(nextAction(await box.run()), expected);
    });
  }

  test('a record that is not for this worktree, or not at rest, is refused', async (t) => {
    const box = new Sandbox(t, { gate: 'false' });
    const driver_pid = sleeper(t).pid;
    const cases = [
      [{ repo: box.origin }, /for the repository/],
      [{ tally: { winner: 'A' } }, /for the worktree/],
      [{ candidates: [{ label: 'B', branch: 'other', worktree: box.work }] }, /for the branch other/],
      [{ status: 'verified_noop' }, /has ended/],
      [{ driver_pid }, /may still be running/],
      [{ driver_pid, driver_started_at: `${Math.floor(Date.now() / 1000)}` }, /may still be running/],
      [{ id: '../escape' }, /\/id must match/],
    ];
    for (const [fields, message] of cases) await assert.rejects(adopt(box, fields), { message });
    assert.equal(box.record, undefined);
    await adopt(box, { driver_pid, driver_started_at: '1000' });
    await assert.rejects(adopt(box, { id: 'another' }), { message: /is unfinished/ });
  });

  test('a paused rebase is charged once and finished in its old scratch, before the newer base', async (t) => {
    const box = new Sandbox(t, { fixer: `pwd >> "$BOX/fixes"; ${SHELL.keepBoth}` });
    const fields = pauseInOldScratch(box);
    const newer = box.moveBase();
    await adopt(box, fields);
    const imported = await adopt(box, fields);
    assert.equal(standing(imported), 'waiting:unrecorded 2/4 e0 #2');
    assert.deepEqual(
      imported.rebase_fixes.map(({ outage }) => outage),
      [null],
    );
    await box.ownerResume();

    // Git has then moved the real branch, and left the worktree's files behind.
    await assert.rejects(box.run({}, dying(box.system(), /^git rebase --continue/, 'after')), Death);
    assert.notEqual(box.sh('git status --porcelain'), '');
    const run = await box.run();
    assert.equal(standing(run), 'ready 3/4 e0 #3');
    assert.deepEqual(
      run.base_sync_recovery.operations.map(({ tip }) => tip),
      [fields.base_sync.tip, newer],
    );
    assert.deepEqual(box.runsOf('fixes'), [`${box.directory}/magi/base-sync`]);
    assert.deepEqual(
      [box.read('work/shared'), existsSync(`${box.directory}/magi/base-sync`)],
      ['start\ntheirs\nours\n', false],
    );
  });

  test('imported fixer rounds stay spent', async (t) => {
    const box = new Sandbox(t, { fixer: SHELL.keepBoth, conflictRounds: 2 });
    const fields = pauseInOldScratch(box);
    const { head } = box;
    await adopt(box, { ...fields, rebase_fixes: [{ outage: { any: 'shape' } }, ...fields.rebase_fixes] });
    assert.deepEqual([standing(await box.run()), box.head], ['stopped:conflict 2/4 e0 #2', head]);
    await box.grant('base-conflict');
    assert.equal(standing(await box.run()), 'ready 2/4 e0 #2');
  });

  test('a paused rebase that does not match the record imports nothing', async (t) => {
    const box = new Sandbox(t);
    const fields = pauseInOldScratch(box);
    await assert.rejects(adopt(box, { ...fields, rebase_fixes: [{ from: box.tip }] }), {
      message: /fixer round/,
    });
    const state = '.git/worktrees/base-sync/rebase-merge';
    const cases = [
      ['touch stray', /uncommitted/],
      [`echo ${'1'.repeat(40)} > ${state}/onto`, /no commit/],
      [`echo ${box.tip} > ${state}/orig-head`, /not at HEAD/],
      [`echo refs/heads/other > ${state}/head-name`, /is of refs\/heads\/other/],
    ];
    for (const [spoil, message] of cases) {
      box.sh(spoil);
      await assert.rejects(adopt(box, fields), { code: 'import-refused', message });
    }
    assert.equal(box.record, undefined);
  });
});
