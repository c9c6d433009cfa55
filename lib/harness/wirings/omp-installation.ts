import { basename } from 'node:path';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import type { Candidate, RecordLines } from './wiring.ts';

// ELF, and Mach-O for one processor or several.
const NATIVE = /^(7f454c46|c[ef]faedfe|feedfac[ef]|cafebab[ef])/;

/** The real paths of OMP and its runtime, by which FirstMate's scripts recognise the process. */
export async function identifyInstallation(
  context: Context,
  { executable, env }: Candidate,
): Promise<RecordLines> {
  const { disk, home, programs } = context;
  const entry = disk.realPath(executable) ?? executable;
  const runtime = await runtimeOf(context, entry, env.PATH ?? '');
  const isRecognisable = runtime !== undefined && !/\s/.test(entry + runtime);
  if (home.checkout !== undefined && !isRecognisable) {
    const rule = 'a native program or a bun script, with no space in its path or that of bun';
    throw new Refusal('harness-unsupported', `FirstMate would not recognise ${entry}; omp has to be ${rule}`);
  }
  if (home.checkout !== undefined && !(await programs.find('perl', env.PATH ?? '')))
    throw new Refusal('harness-missing', 'perl is not on PATH, and is needed to start omp for FirstMate');
  return isRecognisable ? { omp_bin: entry, omp_bun: runtime } : {};
}

/** Undefined for a wrapper, such as a version manager's shim. */
async function runtimeOf(
  { disk, programs }: Context,
  entry: string,
  path: string,
): Promise<string | undefined> {
  const head = disk.readRange(entry, 0, 512) ?? Buffer.alloc(0);
  if (NATIVE.test(head.toString('hex', 0, 4))) return entry;
  const [, interpreter = ''] = /^#!\s*(?:\/usr\/bin\/env\s+(?:-S\s+)?)?(\S+)/.exec(head.toString()) ?? [];
  if (basename(interpreter) !== 'bun') return undefined;
  const found = await programs.find(interpreter, path);
  if (found === undefined)
    throw new Refusal('harness-missing', `omp runs on ${interpreter}, which was not found; install bun`);
  return disk.realPath(found);
}
