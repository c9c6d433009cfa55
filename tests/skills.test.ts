import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';

const SKILLS = join(import.meta.dirname, '../skills');

test('an agent can read the front matter of each skill page', () => {
  for (const folder of readdirSync(SKILLS)) {
    const [, frontMatter] = /^---\n(name: .*?)\n---\n/s.exec(
      readFileSync(join(SKILLS, folder, 'SKILL.md'), 'utf8'),
    );
    const { name, description } = parse(frontMatter);
    assert.equal(name, folder);
    assert.match(description, /^\S.{50,}\.$/);
  }
});
