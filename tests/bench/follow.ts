// One pass over followed tasks whose workers are at rest. They share one pull request, on a local server.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { startGitHub } from '../support/github.ts';
import { type Crew, withCrew } from './crew.ts';
import { medianOf, ms, printTable, roundsOr } from './figures.ts';
import { addBusyTasks, makeIdle } from './fleet.ts';

const ROUNDS = roundsOr(3);

const rows: unknown[][] = [];
for (const size of [1, 20, 200])
  rows.push([size, ...(await withCrew('ours', (crew) => timePasses(crew, size)))]);
printTable(
  `\`fm-custody follow\`: the first pass, and the median of ${ROUNDS} that find nothing new`,
  ['Tasks', 'First', 'Its requests', 'Later', 'Its requests'],
  rows,
);

async function timePasses(crew: Crew, size) {
  const cleanUps: (() => void)[] = [];
  const github = await startGitHub({ after: (cleanUp) => cleanUps.push(cleanUp) }, crew.path('remote.git'));
  try {
    const { PATH, ...env } = github.env;
    Object.assign(crew.env, env);
    fs.symlinkSync(fs.realpathSync(join(PATH.split(':')[0], 'gh')), crew.path('bin/gh'));
    crew.sh(`git init -q --bare -b main remote.git; cd project
      git remote set-url origin ${github.remoteUrl}; git push -q origin main main:topic`);
    for (const id of addBusyTasks(crew, size)) {
      crew.sh(`git -C project worktree add -q -b fm/${id} ../trees/${id}`);
      fs.appendFileSync(`${crew.state}/${id}.meta`, `follow=on\npr=${github.pull.url}\n`);
      makeIdle(crew, id);
    }
    const pass = async () => {
      github.requests.length = 0;
      const { done, output } = crew.start('fm-custody', ['follow']);
      const took = await done;
      assert.doesNotMatch(output(), /cannot be followed/);
      return took;
    };
    return [
      ms(await pass()),
      github.requests.length,
      ms(await medianOf(ROUNDS, pass)),
      github.requests.length,
    ];
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
}
