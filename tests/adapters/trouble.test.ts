import assert from 'node:assert/strict';
import { test } from 'node:test';
import { failure } from '../../lib/agents/trouble.ts';

test("an error is sorted by the agent's name for it, its status or its words", () => {
  for (const [text, code, trouble] of [
    ['Prompt is too long', 'invalid_request', 'context-full'],
    ['Codex ran out of room', 'context_window_exceeded', 'context-full'],
    ['APIContextOverflowError: no', 'compaction.failed', 'context-full'],
    ['Please run /login · API Error: 401 no', 'authentication_failed', 'signed-out'],
    ['401 no', undefined, 'signed-out'],
    ['no', 'provider.auth_error', 'signed-out'],
    ['503 the authentication service is down', undefined, 'provider'],
    ['no', '529', 'provider'],
    ['no', 'usage_limit_exceeded', 'provider'],
    ['no', 'internal_server_error', 'provider'],
    ['Connection error.', undefined, 'provider'],
    ['400 a tool has 500 fields', '400', undefined],
  ])
    assert.equal(failure(text, code).trouble, trouble, `${code}: ${text}`);
});

test('a wait that the provider states is counted from the error', () => {
  const texts = [
    '429 no retry-after-ms=5000',
    'You have hit your usage limit. Try again in ~2 min.',
    '429 no',
  ];
  assert.deepEqual(
    texts.map((text) => failure(text, undefined, 1).resetMs),
    [5001, 120_001, undefined],
  );
});
