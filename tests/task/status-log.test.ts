import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { appendStatusLine, lastStatusLine, statusLinesFrom, statusVerb } from '../../lib/task/status-log.ts';
import { scratchContext } from '../support/scratch.ts';

const SEEDED = { seed: 1, numRuns: 150 };
const verb = fc.constantFrom('working', 'done', 'blocked', 'needs-decision', 'paused');
const note = fc.string({ unit: 'grapheme' }).map((text) => text.replace(/[\r\n]/g, ''));
// Some lines are longer than the first stretch that is read from the end of a log.
const line = fc
  .tuple(verb, note, fc.constantFrom(0, 0, 300, 3000))
  .map(([word, text, length]) => `${word}: ${'é'.repeat(length)}${text}`.trim());

test('a verb is found whatever its case, spacing, tags and note', () => {
  const tags = fc.constantFrom('', ' ', ' [key=a.b]', ' [key=a] [corr=1]');
  fc.assert(
    fc.property(verb, fc.boolean(), tags, note, (word, isUpper, tag, text) => {
      assert.equal(statusVerb(` ${isUpper ? word.toUpperCase() : word}${tag}:${text}`), word);
      assert.equal(statusVerb(`${word} ${text.replaceAll(':', '')}`), '');
    }),
    SEEDED,
  );
});

test('lines come back whole however the log was saved, and an appended one stands alone', (t) => {
  const context = scratchContext(t);
  const bom = fc.constantFrom('', '\ufeff');
  const end = fc.constantFrom('\n', '\r\n', '\r', ' \n\n');
  fc.assert(
    fc.property(fc.array(line, { minLength: 1 }), bom, end, fc.boolean(), (lines, start, between, isCut) => {
      writeFileSync(
        join(context.home.state, 'a.status'),
        start + lines.join(between) + (isCut ? '' : between),
      );
      assert.equal(lastStatusLine(context, 'a'), lines.at(-1));
      appendStatusLine(context, 'a', 'blocked: one\ndone: two');
      assert.deepEqual(statusLinesFrom(context, 'a', 0), [...lines, 'blocked: one done: two']);
    }),
    SEEDED,
  );
});
