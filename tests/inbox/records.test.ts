import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { formatInstruction, parseInstruction } from '../../lib/inbox/records.ts';

test('any body comes back byte for byte, and cannot pose as a header', () => {
  const header = fc.option(fc.stringMatching(/^[a-z]:[a-zé=-]{1,20}$/), { nil: undefined });
  const posing = fc
    .constantFrom('--\n', 'delivery_id=x\n--\n', '\nexpect=commit\n', '\r\n')
    .map((text) => Buffer.from(text));
  const body = fc.array(fc.oneof(posing, fc.uint8Array())).map((parts) => Buffer.concat(parts));
  fc.assert(
    fc.property(header, header, body, (deliveryId, expect, bytes) => {
      const instruction = { at: '2027-01-02T03:04:05Z', deliveryId, expect, body: bytes };
      assert.deepEqual(parseInstruction(formatInstruction(instruction)), instruction);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a record saved with CRLF keeps its headers, and a bare file is all body', () => {
  const saved = parseInstruction(Buffer.from('schema=fm-task-inbox.v1\r\nexpect=commit\r\n--\r\nhello'));
  assert.deepEqual([saved.expect, saved.body.toString()], ['commit', 'hello']);
  assert.equal(parseInstruction(Buffer.from('expect=commit\nhello')).body.toString(), 'expect=commit\nhello');
});
