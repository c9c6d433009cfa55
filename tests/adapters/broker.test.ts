import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { connectBroker } from '../../lib/agents/kinds/omp.ts';
import { scratchContext } from '../support/scratch.ts';
import { put } from './support.ts';

const URL = 'http://127.0.0.1:8765';

function scene(t) {
  const { cwd, disk } = scratchContext(t);
  const token = (name, text, mode = 0o600) => {
    chmodSync(put(join(cwd, name), text), mode);
    return join(cwd, name);
  };
  const connect = (url, file) =>
    connectBroker(disk, { FM_OMP_AUTH_BROKER_URL: url, FM_OMP_AUTH_BROKER_TOKEN_FILE: file });
  return { cwd, token, connect };
}

test("a broker's token reaches the agent's environment, and nothing that is stored", (t) => {
  const { token, connect } = scene(t);
  const wired = connect(URL, token("it's $(here)", 'sesame\n'));
  assert.doesNotMatch(JSON.stringify(wired), /sesame/);
  assert.deepEqual(wired.env, { OMP_AUTH_BROKER_URL: URL });
  const [shell, ...args] = wired.through;
  assert.equal(`${execFileSync(shell, [...args, 'printenv', 'OMP_AUTH_BROKER_TOKEN'])}`, 'sesame\n');
  token('boat-auth.marker', '');
  assert.equal(connect(URL, token('lent', 'sesame')).env.OMP_AUTH_BROKER_SNAPSHOT_TTL_MS, '0');
});

test('a broker that is given by halves, or unsafely, is refused', (t) => {
  const { cwd, token, connect } = scene(t);
  const good = token('good', 'sesame');
  symlinkSync(good, join(cwd, 'link'));
  assert.deepEqual(connect(undefined, undefined), {});
  for (const url of [
    undefined,
    'http://example.invalid:80',
    'http://localhost:1@example.invalid:80',
    'http://localhost:65536',
  ])
    assert.throws(() => connect(url, good), /BROKER_URL has to be/);
  for (const file of [undefined, 'good', join(cwd, 'link'), token('open', 'sesame', 0o644)])
    assert.throws(() => connect(URL, file), /TOKEN_FILE has to be/);
  assert.throws(() => connect(URL, token('saved', 'sesame\r\n')), /no space, BOM or CR/);
});
