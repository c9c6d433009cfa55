import { rmSync } from 'node:fs';
import { test } from 'node:test';
import { assertAnswers, assertSpared, testActivity, testDialog } from './common.ts';
import { assemble } from './crew.ts';
import { testExtension, testHungHandler } from './extension.ts';
import { testFollowing } from './following.ts';

testExtension('pi');
testFollowing('pi');
testHungHandler('pi', 'agent_end');
testHungHandler('pi', 'message_end');
testDialog('pi', /No API key found/, (crew) => rmSync(`${crew.env.HOME}/.pi`, { recursive: true }));
testActivity('pi', { error: { code: null } });

test('pi is kept through a long tool call after Node has moved', async (t) => {
  const crew = await assemble(t, ['pi']);
  const install = (release) => crew.sh(`ln -sf "$PWD/${release}/node" bin/node`, crew.root);
  await crew.sh('mkdir old && cp -L bin/node old', crew.root);
  await install('old');
  await crew.spawn('pi', '');
  await crew.untilTurnEnds();
  crew.watch();
  await crew.until(() => crew.read(`${crew.root}/watch.log`).includes('signal:'));
  await crew.sh('mv old new', crew.root);
  await install('new');

  await crew.send('run: echo >~/begun; until test -e ~/go; do sleep 0.1; done');
  await crew.until(() => crew.read(`${crew.env.HOME}/begun`) && crew.isBusy);
  await assertSpared(crew);
  crew.write(`${crew.env.HOME}/go`, '');
  await assertAnswers(crew);
});
