// A worker with no memory: it does whatever each report says is next. It also plays the person.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';

// A Git that outlived its killed parent can finish its work at any moment. The next command copes.
const AFTER_ORPHAN = ['custody-busy', 'bad-ticket', 'head-lags', 'nothing-to-commit', 'remote-moved'];

/**
 * Works until there is nothing left. `run` gives a command's report, or undefined if the command was killed,
 * after which a new worker begins with `route`. Resolves to the codes of the refusals on the way.
 */
export async function workThrough(world, run) {
  const stops: string[] = [];
  let next = 'fm-pr-sweep route';
  for (let commands = 0; next !== null; commands++) {
    assert.ok(commands < 500, `the sweep does not end: ${next}`);
    const report = await run(fillIn(world, next));
    if (report?.error) stops.push(await lookInto(world, report.error));
    next = report ? report.next : 'fm-pr-sweep route';
  }
  return stops;
}

function fillIn(world, command) {
  if (command.includes('<message>')) world.write('a.txt', 'fixed\n');
  const values = {
    '<message>': () => 'Fix it',
    '<file>': () => world.planFile(),
    '<command>': () => 'echo ran >>../checks.log',
  };
  return command
    .split(' ')
    .slice(1)
    .map((word) => values[word]?.() ?? word);
}

function lookInto({ github }, { code, message }) {
  if (code === 'reply-unknown') github.threads.find(({ id }) => message.includes(`${id} `)).isResolved = true;
  else if (code === 'git-locked') rmSync(message.split(' ')[0], { force: true });
  else assert.ok(code === 'check-unknown' || AFTER_ORPHAN.includes(code), message);
  return code;
}

/** However often the worker was killed, there is one fix, and no thread was answered or resolved twice. */
export function assertDoneOnce(world) {
  const { github, original } = world;
  assert.equal(world.stored(), undefined);
  assert.equal(world.sh(`git log --format=%s ${original}..HEAD; git status --porcelain`), 'Fix it');
  assert.equal(world.remoteHead(), world.head());
  assert.ok(github.threads.every(({ isResolved }) => isResolved));
  // What was asked of GitHub, whether or not it took effect.
  const sent = github.requests
    .filter(({ query }) => query.startsWith('mutation Reply'))
    .map(({ variables }) => variables.id);
  assert.deepEqual(sent, [...new Set(sent)]);
  const made = github.mutations.map(({ name, id }) => `${name} ${id}`);
  assert.deepEqual(made, [...new Set(made)]);
}
