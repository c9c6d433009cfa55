import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import fc from 'fast-check';
import { decodeText, isWithin, oneLine, printable, shellCommand } from '../../lib/system/text.ts';

const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom(...'\'"\\$`*~#!;&= \n\r\t\x1b\x9b-a'), fc.constant('木')),
});

test('any words come out of a shell as they went in', () => {
  const words = fc.sample(anyText, { seed: 1, numRuns: 500 });
  const printed = execFileSync('sh', ['-c', shellCommand(['printf', '%s\\0', ...words])]);
  assert.deepEqual(`${printed}`.split('\0').slice(0, -1), words);
});

test('no control character reaches a terminal', () => {
  const isInert = (text) => !/\p{Cc}/u.test(oneLine(text) + printable(text).replace(/[\n\t]/g, ''));
  fc.assert(fc.property(anyText, isInert), { seed: 1 });
  assert.equal(printable('\x1b[2J\u202e木'), '\\u001b[2J\\u202e木');
});

test('a BOM and CRLF go, and another encoding is refused by name', () => {
  assert.equal(decodeText(Buffer.from('\ufeffa\r\nb'), 'the note'), 'a\nb');
  assert.throws(() => decodeText(Buffer.from('\ufeffa', 'utf16le'), 'the note'), /the note is not UTF-8/);
});

test('a sibling with the same prefix is not within a directory', () => {
  const answers = ['/a/b', '/a/b/c', '/a/bc', '/a'].map((path) => isWithin('/a/b', path));
  assert.deepEqual(answers, [true, true, false, false]);
});
