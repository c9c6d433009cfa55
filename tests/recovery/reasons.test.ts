import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

const ROOT = join(import.meta.dirname, '../..');
const FOLDERS = ['recovery', 'relaunch', 'verdict', 'worker'].map((name) => join(ROOT, 'lib', name));
// The parts of a spawn that a relaunch runs too.
const SHARED = ['bind', 'brief', 'command', 'launch', 'profile'].map((name) =>
  join(ROOT, 'lib/spawn', `${name}.ts`),
);
const CODE =
  /(?:\b(?:no|unknown|failure|Refusal)\(|judgement\(\s*'[a-z-]+',|\b(?:code|reason):)\s*'([a-z\d]+(?:-[a-z\d]+)*)'/g;
// Refusals of other commands, which no recovery gives as its reason.
const OTHERS = ['not-a-worktree', 'not-interruptible', 'agent-ended', 'agent-present', 'record-resolved'];

test('every reason code in the source is in the docs', () => {
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
  );
  const source = [...files.filter((path) => path.endsWith('.ts')), ...SHARED].map((path) =>
    readFileSync(path, 'utf8'),
  );
  const codes = new Set([...source.join('\n').matchAll(CODE)].map(([, code]) => code));
  const docs = ['recovery.md', 'custody.md']
    .map((name) => readFileSync(join(ROOT, 'docs', name), 'utf8'))
    .join('');
  for (const known of ['budget-exhausted', 'awaiting-effect', 'task-locked', 'pipeline-active'])
    assert.ok(codes.has(known), known);
  assert.deepEqual(
    [...codes].filter((code) => !docs.includes(`\`${code}\``) && !OTHERS.includes(code)),
    [],
  );
});
