import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { test } from 'node:test';

const ROOT = join(import.meta.dirname, '..');

const PAGES = ['.', 'bats', 'docs', 'skills'].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: folder !== '.' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(ROOT, folder, name)),
);

const proseOf = (page) => readFileSync(page, 'utf8').replace(/^```.*?^```$/gms, '');

// As GitHub derives them from the headings.
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every relative link and anchor in the Markdown resolves', () => {
  const links = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\(([^):]+)\)/g)].map(([, target]) => ({ page, target })),
  );
  const broken = links.filter(({ page, target }) => {
    const [path, anchor] = target.split('#');
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(file) || (anchor !== undefined && !anchorsOf(file).includes(anchor));
  });
  assert.notEqual(links.length, 0);
  assert.deepEqual(
    broken.map(({ page, target }) => `${relative(ROOT, page)}: ${target}`),
    [],
  );
});
