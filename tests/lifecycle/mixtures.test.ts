import { test } from 'node:test';
import { checkMixtures } from '../support/mixtures.ts';

test('whatever a worktree holds is found after retire, prune and gc, or a refusal changed nothing', (t) =>
  checkMixtures(t, 1, 8));
