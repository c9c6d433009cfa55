import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { withGeneration } from '../../lib/lifecycle/spawn/generation.ts';
import { formatMeta, metaLines, metaValue, parseMeta } from '../../lib/task/meta.ts';
import { endpointProblem, findTask, publishRecord, taskFrom } from '../../lib/task/task.ts';
import { scratchContext } from '../support/scratch.ts';

const SEEDED = { seed: 1, numRuns: 300 };
const key = fc.stringMatching(/^[a-z_]{1,12}$/);
const value = fc.string({ unit: 'grapheme' }).map((text) => text.replace(/[\r\n]/g, '').trim());
const pairs = fc.array(fc.tuple(key, value), { minLength: 1 });
const parse = (text) => parseMeta(Buffer.from(text));
const generation = {
  id: 's2',
  busy: 'g2',
  profile: { harness: 'pi', model: 'm', effort: 'low', executable: '', inherited: {} },
};

test('any bytes are written back as they were read', () => {
  fc.assert(
    fc.property(fc.uint8Array(), (bytes) => {
      const file = Buffer.concat([Buffer.from('a'), bytes, Buffer.from('\n')]);
      assert.deepEqual(formatMeta(parseMeta(file)), file);
    }),
    SEEDED,
  );
});

test('the last line with a key wins, however the file was saved', () => {
  const saved = fc.record({
    bom: fc.constantFrom('', '\ufeff'),
    end: fc.constantFrom('\n', '\r\n', ' \t\r\n'),
    cut: fc.boolean(),
  });
  fc.assert(
    fc.property(pairs, saved, (lines, { bom, end, cut }) => {
      const meta = parse(bom + lines.map((line) => line.join('=')).join(end) + (cut ? '' : end));
      for (const [name, last] of new Map(lines)) assert.equal(metaValue(meta, name), last);
    }),
    SEEDED,
  );
});

test('a value cannot add a line', () => {
  assert.throws(() => metaLines({ model: 'a\nworktree=/' }), /line break/);
});

test('a new generation keeps every other line in order, and puts nothing after pr=', () => {
  const other = fc.tuple(key, value).map(([name, text]) => `x_${name}=${text}\r`);
  fc.assert(
    fc.property(fc.array(fc.oneof(other, fc.constant(''))), (lines) => {
      const tail = `${['pr=url', ...lines].join('\n')}\n`;
      const before = parse(`window=w\nharness=omp\nomp_bin=/omp\nprewalk_into=x\n${tail}spawn_gen=s1\n`);
      assert.equal(
        formatMeta(withGeneration(before, generation, 'tx')).toString(),
        `window=w\nharness=pi\nmodel=m\neffort=low\nbusy_gen=g2\nspawn_gen=s2\ncontrol_relaunch_tx=tx\n${tail}`,
      );
    }),
    SEEDED,
  );
});

test('an endpoint is trusted only if it names this task once', () => {
  const problem = (text) => endpointProblem(taskFrom('a', parse(`worktree=/w\nproject=/p\n${text}`)));
  assert.equal(problem('window=s:fm-a'), undefined);
  assert.match(problem('window=s:fm-ab')!, /not <session>:fm-a/);
  assert.match(problem('window=s:fm-a\nwindow=s:fm-a')!, /exactly one window/);
  assert.match(problem('window=s:fm-a\nendpoint_task_id=b')!, /endpoint_task_id/);
  assert.match(problem('window=s:fm-a\nbackend=screen')!, /unknown/);
});

test("the schema takes each of FirstMate's kinds of record, and any key that it does not know", () => {
  for (const text of [
    'window=s:fm-a\nworktree=/w\nproject=/p\nkind=ship\nkind=scout\neffort=\n\nno equals\n__proto__=x\nconstructor=y',
    'window=s:w1:p2\nendpoint_task_id=a\nworktree=/w\nproject=/p\nbackend=Herdr\nherdr_session=s',
    'window=remote:a\nworktree=/w\nproject=/p\nkind=secondmate\nremote_host=far\ntasktmp=\nprojects=',
    'kind=landing\nsecondmate=mate\npr=https://example.invalid/pull/1\nregistered=1',
  ])
    assert.equal(taskFrom('a', parse(text)).damage, undefined, text);
});

test('a record that breaks the schema is still read, says how, and is never written', (t) => {
  const context = scratchContext(t);
  const path = `${context.home.state}/a.meta`;
  const sound = 'window=s:fm-a\nworktree=/w\nproject=/p\n';
  for (const [text, damage] of [
    ['', 'it needs exactly one window= line with a value'],
    [sound.replace('/p', ''), 'it needs exactly one project= line with a value'],
    [`${sound}worktree=/w\n`, 'it needs exactly one worktree= line with a value'],
    [sound.replace('/w', 'w'), 'its worktree= is not an absolute path'],
    [sound.replace('/w', '/w\tx'), 'its worktree= line holds a control character'],
    [`${sound}backend=tmux\nbackend=tmux\n`, 'it has more than one backend= line'],
  ]) {
    context.disk.replace(path, text);
    assert.equal(findTask(context, 'a').damage, damage);
    publishRecord(context, 'a', parse(sound));
    assert.throws(() => publishRecord(context, 'a', parse(text)), { code: 'record-damaged' });
    assert.equal(`${context.disk.read(path)}`, sound);
  }
});
