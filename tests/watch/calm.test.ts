import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CalmTasks } from '../../lib/watch/calm.ts';
import { readActivity } from '../../lib/worker/activity.ts';

const IDS = Array.from({ length: 50 }, (_, index) => `t${index}`);

/** A crew of busy workers, and a poll that returns the ids that it looked at. */
function crewOf({ host = {}, state = 'busy', harness = 'claude' } = {}) {
  const texts = new Map();
  const world = {
    sizes: new Map(),
    gone: new Set(),
    duringLook: () => {},
    append(path, record) {
      texts.set(path, `${texts.get(path) ?? ''}${JSON.stringify(record)}\n`);
      world.sizes.set(path, texts.get(path).length);
    },
  };
  const watch = {
    home: { state: '/state', config: '/config' },
    host,
    agenda: { has: () => false },
    processes: { exists: (pid) => !world.gone.has(pid) },
    disk: {
      list: () => [],
      read: () => undefined,
      readRange: (path, start, end) => Buffer.from(texts.get(path) ?? '').subarray(start, end),
      stat: (path) => (world.sizes.has(path) ? { size: world.sizes.get(path), inode: world } : undefined),
    },
  };
  const calm = new CalmTasks(watch);
  const taskOf = (id) => ({ id, harness, generation: 's1' });
  const observe = (id) => ({
    task: taskOf(id),
    agent: { state: world.gone.has(id) ? 'dead' : 'alive', identity: { pid: id } },
    activity: texts.has(`/logs/${id}`)
      ? readActivity(watch, taskOf(id))
      : { state, session: { log: `/logs/${id}` } },
    situation: 'the same',
  });
  const poll = () => {
    const passed = calm.passOver();
    const looked = IDS.filter((id) => !passed.has(id));
    world.duringLook();
    calm.note(passed, looked.map(observe));
    return looked;
  };
  for (let polls = 0; polls < 4; polls++) assert.equal(poll().length, IDS.length);
  return { world, calm, poll };
}

test('a crew in which nothing happens is looked at a few at a time, and all in turn', () => {
  const { poll } = crewOf();
  const rounds = Array.from({ length: 10 }, poll);
  assert.deepEqual([rounds[0].length, rounds.flat().toSorted()], [5, IDS.toSorted()]);
});

for (const [what, happen] of Object.entries({
  'a file event': ({ calm }) => calm.stir('t40'),
  'a line in its log': ({ world }) => world.sizes.set('/logs/t40', 1),
  'an event in its journal': ({ world }) => world.sizes.set('/state/t40.launch/s1.signals', 1),
  'the end of its process': ({ world }) => world.gone.add('t40'),
})) {
  test(`${what} has a task looked at on the next polls`, () => {
    const crew = crewOf();
    assert.ok(!crew.poll().includes('t40'));
    happen(crew);
    for (let polls = 0; polls < 3; polls++) assert.ok(crew.poll().includes('t40'));
  });
}

const using = (name) => ({ type: 'assistant', message: { content: [{ type: 'tool_use', name }] } });

for (const [what, record] of Object.entries({
  'takes no step': undefined,
  'only tries a request again': { type: 'api-request', querySource: 'repl_main_thread' },
  'asks a question': using('AskUserQuestion'),
  'ends its turn': { type: 'system', subtype: 'turn_duration' },
})) {
  test(`a worker whose turn goes on is passed over, until it ${what}`, () => {
    const { world, poll } = crewOf();
    let second = 0;
    const log = (line) => world.append('/logs/t40', { ...line, timestamp: new Date(++second * 1000) });
    const payload = { session_id: 'a', transcript_path: '/logs/t40' };
    world.append('/state/t40.launch/s1.signals', { at: 1, hook: 'user-prompt-submit', payload });
    const isLookedAt = (line) => {
      if (line) log(line);
      return poll().includes('t40');
    };
    assert.deepEqual(Array(3).fill(using('Bash')).map(isLookedAt), [true, false, false]);
    assert.deepEqual([record, undefined].map(isLookedAt), [true, true]);
  });
}

test('a line that is logged while a task is being looked at is not missed', () => {
  const { world, poll } = crewOf();
  world.duringLook = () => world.sizes.set('/logs/t0', 1);
  assert.ok(poll().includes('t0'));
  assert.ok(poll().includes('t0'));
});

test("a worker with no turn signal, and a supervisor's idle one, are looked at on every poll", () => {
  for (const traits of [{ state: 'unknown' }, { state: 'idle', host: { upkeep: {} } }])
    assert.equal(crewOf(traits).poll().length, IDS.length);
});

test('a worker whose logs are searched for is passed over only while its turn is open and its log is still', () => {
  assert.equal(crewOf({ harness: 'muse', state: 'idle' }).poll().length, IDS.length);
  const { world, poll } = crewOf({ harness: 'muse' });
  assert.ok(!poll().includes('t40'));
  world.sizes.set('/logs/t40', 1);
  assert.ok(poll().includes('t40'));
});
