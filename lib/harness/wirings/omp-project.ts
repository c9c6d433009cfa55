// OMP runs a project's extensions as it starts, with no trust dialog. So a clone must not bring any unasked.
import { join } from 'node:path';
import { Refusal } from '../../system/errors.ts';
import { listPaths } from '../../system/git-status.ts';
import type { Context } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import type { Task } from '../../task/task.ts';

// Letter case is ignored, because some file systems ignore it.
const CODE = /^\.omp\/extensions\/([^/]+|[^/]+\/index)\.[jt]s$/i;
const DIRECTORY = /^\.omp(\/extensions(\/[^/]+)?)?$/i;
const MANIFEST = /^\.omp\/(settings\.json|config\.ya?ml|extensions\/([^/]+\/)?package\.json)$/i;
// A link or a submodule can hold anything.
const OPAQUE = /^1[26]0000/;
const NAMES_EXTENSIONS = /\bextensions["']?\s*:(?!\s*\[\s*\])|\\[ux]/;

export async function refuseProjectExtensions(context: Context, { meta, worktree }: Task): Promise<void> {
  const { disk, git } = context;
  if (metaValue(meta, 'allow_project_omp_extensions') === '1' || !disk.stat(join(worktree, '.omp'))) return;
  const listings = await Promise.all([
    git.output(worktree, ['ls-files', '--stage', '-z', '--', ':(icase).omp']),
    git.output(worktree, ['ls-tree', '-r', '-z', 'HEAD', '--', '.omp']),
  ]);
  const runnable = listings
    .join('\0')
    .split('\0')
    .flatMap((entry) => {
      const path = entry.slice(entry.indexOf('\t') + 1);
      if (CODE.test(path) || (OPAQUE.test(entry) && DIRECTORY.test(path))) return path;
      return MANIFEST.test(path) && NAMES_EXTENSIONS.test(`${disk.read(join(worktree, path))}`) ? path : [];
    });
  if (runnable.length === 0) return;
  throw new Refusal(
    'project-extensions',
    `the project tracks code that omp would run as it starts (${listPaths([...new Set(runnable)], 5)}); if you trust it, spawn with --allow-project-omp-extensions, or add allow_project_omp_extensions=1 to an existing task's record`,
  );
}
