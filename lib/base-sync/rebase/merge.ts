// A branch whose merges hold somebody's edits cannot be replayed without losing them. It takes the base by a merge.
import { ToolSettings } from '../../branch/settings.ts';
import { askGit } from '../../system/git.ts';
import { mergeCommits } from '../history.ts';
import type { Pass } from '../pass.ts';
import { baseName, operationOf } from '../state/run.ts';

/** It needs no scratch, and leaves nothing behind but objects. */
export async function mergeBase({
  place,
  journal,
  settings,
}: Pass): Promise<{ head: string } | { paths: string[] }> {
  const { head, tip } = operationOf(journal.run);
  const { tree, paths } = await mergeCommits(place, head, tip);
  if (tree === undefined) return { paths };
  const signing = new ToolSettings(settings.config, 'commit').flag('gpgSign') ? ['--gpg-sign'] : [];
  const message = `Merge ${baseName(journal.run)} into ${journal.run.branch}`;
  return {
    head: await askGit(place, ['commit-tree', ...signing, '-m', message, '-p', head, '-p', tip, tree]),
  };
}
