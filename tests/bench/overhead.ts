// What we cost an agent at each hook, and what a long session log costs us.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { type Crew, withCrew } from './crew.ts';
import { childrenCpuMs, median, ms, printTable, ratio, roundsOr } from './figures.ts';
import { addBusyTasks, addTranscript } from './fleet.ts';

const ROUNDS = roundsOr(7) * 3;
const HOOKS = 10;

await withCrew('ours', timeHook);
await withCrew('ours', timeLongLog);

/** Both are run as Claude Code runs a hook: by a shell, with the event on standard input. */
async function timeHook(crew: Crew) {
  await crew.spawn('a');
  const { hooks } = JSON.parse(crew.read('home/state/a.launch/claude-settings.json'));
  const event = { session_id: 'a', transcript_path: crew.path('a.jsonl'), prompt: 'Say hello.' };
  fs.writeFileSync(crew.path('event'), JSON.stringify(event));
  fs.writeFileSync(crew.path('empty.js'), '');
  // Many in a row, since our own starting of a program takes half as long as a hook.
  const loop = `for n in $(seq ${HOOKS}); do /bin/sh -c "$0" <event; done`;
  const asHook = (command) => () => crew.time('/bin/sh', '-c', loop, command);
  await compare(`${HOOKS} hooks`, {
    'an empty Node script': asHook('node empty.js'),
    'our hook': asHook(hooks.UserPromptSubmit[0].hooks[0].command),
  });
  assert.match(crew.read('home/state/a.busy-state'), /state=busy .* event=user-prompt-submit /);
}

async function timeLongLog(crew: Crew) {
  const [small, large] = addBusyTasks(crew, 2);
  addTranscript(crew, small, 10_000);
  addTranscript(crew, large, 100_000_000);
  const observe = (id) => async () => {
    const { done, output } = crew.start('fm-control', [id, 'status', '--json']);
    const took = await done;
    assert.ok(JSON.parse(output()).activity.model_called_at, 'the log was read');
    return took;
  };
  await compare('`fm-control status`', {
    'a 10 KB session log': observe(small),
    'a 100 MB one': observe(large),
  });
}

/** They take turns, so that a change in the machine's load falls on both. */
async function compare(title, contenders: Record<string, () => Promise<number>>) {
  const sides = Object.entries(contenders).map(([name, run]) => ({
    name,
    run,
    wall: [] as number[],
    cpu: 0,
  }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const side of sides) {
      const before = childrenCpuMs();
      side.wall.push(await side.run());
      side.cpu += (childrenCpuMs() - before) / ROUNDS;
    }
  }
  const [first] = sides;
  printTable(
    `${title}: median wall time and mean CPU of ${ROUNDS}`,
    ['Measure', 'Wall', 'Against the first', 'CPU', 'Against the first'],
    sides.map(({ name, wall, cpu }) => [
      name,
      ms(median(wall)),
      ratio(median(wall), median(first.wall)),
      ms(cpu),
      ratio(cpu, first.cpu),
    ]),
  );
}
