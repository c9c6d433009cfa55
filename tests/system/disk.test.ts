import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createDisk } from '../../lib/system/disk.ts';
import { scratchDirectory } from '../support/scratch.ts';

const disk = createDisk();

function setUp(t) {
  const directory = scratchDirectory(t);
  const path = join(directory, 'file');
  disk.replace(path, 'old');
  return { directory, path };
}

test('absence is an answer, and no other failure passes for it', (t) => {
  const { directory, path } = setUp(t);
  for (const absent of [join(directory, 'absent'), join(path, 'inside')])
    for (const read of [disk.read, disk.stat, disk.realPath, disk.readLink])
      assert.equal(read(absent), undefined);
  assert.deepEqual(disk.list(join(directory, 'absent')), []);
  assert.throws(() => disk.read(directory), { code: 'EISDIR' });
  assert.throws(() => disk.list(path), { code: 'ENOTDIR' });
  disk.symlink('loop', join(directory, 'loop'));
  assert.throws(() => disk.realPath(join(directory, 'loop')), { code: 'ELOOP' });
});

test('a rename is false only for a source that is absent', (t) => {
  const { directory, path } = setUp(t);
  assert.throws(() => disk.rename(path, join(directory, 'absent/file')), { code: 'ENOENT' });
  assert.deepEqual([disk.rename(path, `${path}2`), disk.rename(path, `${path}2`)], [true, false]);
});

test('a write that runs out of space leaves the old content and no litter', (t) => {
  const { directory, path } = setUp(t);
  const { writeFileSync } = fs;
  t.mock.method(fs, 'writeFileSync', (temporary) => {
    writeFileSync(temporary, 'ne');
    throw new Error('ENOSPC');
  });
  assert.throws(() => disk.replace(path, 'new'), /ENOSPC/);
  assert.throws(() => disk.create(`${path}2`, 'new'), /ENOSPC/);
  assert.deepEqual([`${disk.read(path)}`, disk.list(directory)], ['old', ['file']]);
});

test("a crashed creator's leftover link is not written through", (t) => {
  const { directory, path } = setUp(t);
  fs.linkSync(path, join(directory, `.file.${process.pid}.tmp`));
  assert.equal(disk.create(path, 'new'), false);
  assert.equal(`${disk.read(path)}`, 'old');
});

test('a range ends with the file, and removing a link spares its target', (t) => {
  const { directory, path } = setUp(t);
  assert.deepEqual([`${disk.readRange(path, 1, 99)}`, `${disk.readRange(path, 9, 2)}`], ['ld', '']);
  disk.symlink(directory, `${path}.link`);
  disk.remove(`${path}.link`);
  assert.deepEqual(disk.list(directory), ['file']);
});

test('a lock left before the clock was set back starts to age out', async (t) => {
  const lock = join(setUp(t).directory, 'lock');
  const later = new Date(Date.now() + 3_600_000);
  fs.mkdirSync(lock);
  fs.utimesSync(lock, later, later);
  assert.equal(await disk.tryDirectoryLock(lock, 60_000), undefined);
  assert.ok(disk.stat(lock).modifiedMs <= Date.now() + 1000);
});

test('a tree moves to another file system with its modes and links', (t) => {
  const { directory, path } = setUp(t);
  if ((disk.stat('/dev/shm') ?? disk.stat(path)).device === disk.stat(path).device)
    return t.skip('/dev/shm is on the same file system');
  const far = fs.mkdtempSync('/dev/shm/fm-');
  t.after(() => disk.remove(far));
  disk.replace(join(far, 'key'), 'secret');
  disk.symlink('../absent', join(far, 'link'));
  execFileSync('mkfifo', [join(far, 'pipe')]);
  disk.move(far, join(directory, 'near'));
  assert.equal(`${disk.read(join(directory, 'near/key'))}`, 'secret');
  assert.equal(disk.stat(join(directory, 'near/key')).mode, 0o600);
  assert.equal(disk.readLink(join(directory, 'near/link')), '../absent');
  assert.equal(disk.stat(far), undefined);
});

test('a link that dangles is removed', (t) => {
  const { directory, path } = setUp(t);
  disk.symlink('absent', `${path}.link`);
  disk.remove(`${path}.link`);
  assert.deepEqual(disk.list(directory), ['file']);
});

test('a source that appears just after a failed rename is moved', (t) => {
  const { path } = setUp(t);
  const { renameSync } = fs;
  t.mock.method(fs, 'renameSync').mock.mockImplementationOnce((from, to) => {
    try {
      renameSync(from, to);
    } finally {
      fs.writeFileSync(from, 'late');
    }
  });
  assert.equal(disk.rename(`${path}.late`, path), true);
  assert.equal(`${disk.read(path)}`, 'late');
});
