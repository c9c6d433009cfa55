import assert from 'node:assert/strict';
import { test } from 'node:test';
import { collectFeedback } from '../../lib/pr-sweep/collect.ts';
import { listItems } from '../../lib/pr-sweep/record.ts';
import { sweepWorld } from '../support/sweep.ts';

const times = (count, add) => Array.from({ length: count }, (_, n) => add(`Item ${n}`));

async function setUp(t) {
  const { github, system, nit } = await sweepWorld(t);
  return { github, nit, collect: () => collectFeedback(system, { id: 'PR_7', host: github.host } as any) };
}

test('900 items are read whole, in as many requests as the longest chain of pages', async (t) => {
  const { github, nit, collect } = await setUp(t);
  times(249, (body) => github.addComment(body, { author: null }));
  times(149, (body) => github.addReview(body, { submittedAt: null }));
  times(148, (body) => github.addThread(body, { isResolved: true, line: null }));
  times(100, (body) => github.addReply(nit, body));
  times(100, (body) => github.addReply(github.threads.at(-1), body));
  const snapshot = await collect();
  assert.equal(listItems(snapshot).length, 900);
  assert.equal(github.requests.length, 3);
  const ids = (threads) => threads.map(({ id, comments }) => [id, comments.map((comment) => comment.id)]);
  assert.deepEqual(ids(snapshot.reviewThreads), ids(github.threads));
});

test('1,000 items are the most', async (t) => {
  const { github, collect } = await setUp(t);
  times(497, (body) => github.addThread(body));
  assert.equal(listItems(await collect()).length, 1000);
  github.addComment('One too many.');
  await assert.rejects(collect(), { code: 'feedback-too-large', message: /1000 items/ });
});

test('a repeated item or cursor, or a gap, fails the collection', async (t) => {
  const { github, collect } = await setUp(t);
  const damages = [
    [/twice/, (page) => page.nodes.push(page.nodes[0])],
    [/gap/, (page) => page.nodes.push(null)],
    [/same page/, (page) => Object.assign(page.pageInfo, { hasNextPage: true, endCursor: '1' })],
  ] as const;
  let damage;
  const answer = (execute) => {
    const { body } = execute();
    damage(body.data.list0.page);
    return { body };
  };
  github.intercept(/./, answer, { times: Infinity });
  for (const [message, change] of damages) {
    damage = change;
    await assert.rejects(collect(), { code: 'feedback-inconsistent', message });
  }
});

test('pages that never end are given up after 100 requests', async () => {
  let requests = 0;
  const run = async () => {
    const list = { page: { nodes: [], pageInfo: { hasNextPage: true, endCursor: String(++requests) } } };
    const body = JSON.stringify({ data: { list0: list, list1: list, list2: list } });
    return { end: 'exited', exitCode: 0, stdout: `HTTP/1.1 200 OK\n\r\n${body}`, stderr: '' };
  };
  const system = { programs: { run }, clock: { now: Date.now } } as any;
  await assert.rejects(collectFeedback(system, { id: 'PR_7' } as any), { message: /100 requests/ });
  assert.equal(requests, 100);
});
