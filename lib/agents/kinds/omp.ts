// The file names and variables are the ones that FirstMate's scripts look for.

import { basename, dirname, join } from 'node:path';
import type { Disk } from '../../system/disk.ts';
import { Refusal } from '../../system/errors.ts';
import { listPaths } from '../../system/git-status.ts';
import { describeFailure } from '../../system/programs.ts';
import type { Environment } from '../../system/system.ts';
import { parseJson } from '../../system/text.ts';
import type { Context, Home } from '../../task/home.ts';
import { metaValue } from '../../task/meta.ts';
import { taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import { writeExtension } from '../extension-files.ts';
import type {
  AgentKind,
  Candidate,
  Installed,
  InstallRequest,
  LaunchExtras,
  NativeDoorbell,
  RecordLines,
} from '../kind.ts';

import type { HarnessRow } from '../row.schema.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'omp',
  releases: { packages: ['@oh-my-pi/pi-coding-agent'], oldest: '18.0.0' },
  args: ['--auto-approve'],
  modelArgs: ['--model', '{model}'],
  effortArgs: ['--thinking', '{effort}'],
  // Certain words in a prompt switch modes on.
  env: { FM_OMP_HARNESS: 'omp', OMP_SKIP_SETUP: '1' },
  inherit: ['PI_CODING_AGENT_DIR', 'FM_OMP_AUTH_BROKER_URL', 'FM_OMP_AUTH_BROKER_TOKEN_FILE'],
  resumeArgs: ['--resume', '{log}'],
  signals: 'omp-extension',
  firstTurnSeconds: 30,
  processName: '^omp$',
  interruptKeys: ['Escape'],
  exitCommand: '/exit',
  composer: { prompt: '^╰─( |$)' },
  dialog: 'Setup step \\d+ of|enter (confirm|select) ·',
  overlay: '^Error: No (API key found|model selected)',
};

// A handler of `session_before_compact` would switch off OMP's compaction in the background.
const COMPACTION = { start: ['auto_compaction_start'], end: ['auto_compaction_end'] };
const PREWALK_KEY = 'prewalk_into';
const PROJECT_CODE_KEY = 'allow_project_omp_extensions';
const CHECKOUT_DOORBELL = '.omp/extensions/lib/fm-task-inbox-doorbell.ts';
const CHECKOUT_MODEL_SWITCH = '.omp/extensions/lib/fm-task-model-switch.ts';

const pathOf = (home: Home, id: string, name: string): string => join(home.state, `${id}.omp-${name}`);

export const omp: AgentKind = {
  rows: { omp: ROW },
  signals: 'omp-extension',
  source: 'omp-ext',
  files: (home, id) => ['ext.ts', 'ready', 'started'].map((name) => pathOf(home, id, name)),
  startMarker: (home, id) => pathOf(home, id, 'started'),
  doorbell,
  install,
  identify(context, candidate): Promise<RecordLines> {
    connectBroker(context.disk, candidate.env);
    return identifyInstallation(context, candidate);
  },
  admit: refuseProjectExtensions,
  processKeys: ['omp_bin', 'omp_bun'],
  projectCodeKey: PROJECT_CODE_KEY,
  prewalk: { key: PREWALK_KEY, offArgs: ['--no-prewalk'], findProblem: findPrewalkProblem },
};

function doorbell(home: Home, id: string): NativeDoorbell {
  return {
    marker: pathOf(home, id, 'doorbell-ready'),
    failure: pathOf(home, id, 'doorbell-failed'),
    orPaste: false,
  };
}

function install(context: Context, request: InstallRequest): LaunchExtras {
  const { task, temporary } = request;
  const { home } = context;
  const { marker, failure } = doorbell(home, task.id);
  const broker = connectBroker(context.disk, request.env);
  const target = metaValue(task.meta, PREWALK_KEY);
  const prewalk = target ? ['--prewalk', `--prewalk-into=${target}`] : [];
  return {
    ...broker,
    args: ['--session-dir', join(temporary, 'omp-sessions'), ...prewalk, ...loadExtension(context, request)],
    env: {
      ...broker.env,
      FM_OMP_BIN: metaValue(task.meta, 'omp_bin'),
      FM_OMP_BUN: metaValue(task.meta, 'omp_bun'),
      FM_OMP_TASK_INBOX_DIR: taskPath(home, task.id, 'inbox'),
      FM_OMP_TASK_DOORBELL_READY: marker,
      FM_OMP_TASK_DOORBELL_FAILED: failure,
    },
    // FirstMate's scripts take the leader of the pane's foreground group for the agent.
    leadsForeground: context.host.launch?.inspectsAgents === true,
  };
}

function loadExtension(context: Context, { task, turnEndMarker }: InstallRequest): string[] {
  const { id, generation } = task;
  const { home, host } = context;
  const { marker: readyMarker, failure: failureJournal } = doorbell(home, id);
  const settings = {
    compaction: COMPACTION,
    doorbell: { inboxDir: taskPath(home, id, 'inbox'), readyMarker, failureJournal },
    touch: {
      ready: pathOf(home, id, 'ready'),
      turnStart: pathOf(home, id, 'started'),
      turnEnd: turnEndMarker,
    },
  };
  const theirs = (path: string): string | undefined => host.launch?.findFile(context, path);
  // The checkout's `switch-model` talks to this.
  const module = theirs(CHECKOUT_MODEL_SWITCH);
  const options = { requestDir: `${readyMarker}.requests`, spawnGen: generation };
  const companions = module ? [{ module, name: 'installTaskModelSwitch', options }] : [];
  return writeExtension(
    context,
    task,
    pathOf(home, id, 'ext.ts'),
    settings,
    theirs(CHECKOUT_DOORBELL),
    companions,
  );
}

async function findPrewalkProblem(
  { programs }: Context,
  { executable, inherited: env }: Installed,
  cwd: string,
  target: string,
): Promise<string | undefined> {
  const outcome = await programs.run(executable, ['models', '--json'], { cwd, env, timeoutMs: 60_000 });
  if (outcome.exitCode !== 0) return describeFailure('omp models', outcome);
  const models: unknown = parseJson(outcome.stdout)?.models;
  if (!Array.isArray(models)) return 'omp listed no models';
  const targets = models.flatMap(({ selector, thinking }) => [
    selector,
    ...[thinking ?? []].flat().map((effort) => `${selector}:${effort}`),
  ]);
  return targets.includes(target) ? undefined : 'omp lists no such model, or not with that effort';
}

// ELF, and Mach-O for one processor or several.
const NATIVE = /^(7f454c46|c[ef]faedfe|feedfac[ef]|cafebab[ef])/;

/** The real paths of OMP and its runtime, by which FirstMate's scripts recognise the process. */
async function identifyInstallation(context: Context, { executable, env }: Candidate): Promise<RecordLines> {
  const { disk, host, programs } = context;
  const isInspected = host.launch?.inspectsAgents;
  const entry = disk.realPath(executable) ?? executable;
  const runtime = await runtimeOf(context, entry, env.PATH ?? '');
  const isRecognisable = runtime !== undefined && !/\s/.test(entry + runtime);
  if (isInspected && !isRecognisable) {
    const rule = 'a native program or a bun script, with no space in its path or that of bun';
    throw new Refusal('harness-unsupported', `FirstMate would not recognise ${entry}; omp has to be ${rule}`);
  }
  if (isInspected && !(await programs.find('perl', env.PATH ?? '')))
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

// OMP can take its credentials from a broker on this machine. The token is read in the pane, so that it stands in
// no argument, record or script.

const LOOPBACK = /^http:\/\/(?:127\.0\.0\.1|localhost):([1-9]\d{0,4})$/;
const WITH_TOKEN =
  'OMP_AUTH_BROKER_TOKEN=$(command -p cat "$0") || exit; export OMP_AUTH_BROKER_TOKEN; exec "$@"';

/** Refuses a broker that is given by halves, or unsafely. */
export function connectBroker(disk: Disk, env: Environment): LaunchExtras {
  const { FM_OMP_AUTH_BROKER_URL: url = '', FM_OMP_AUTH_BROKER_TOKEN_FILE: file = '' } = env;
  if (url === '' && file === '') return {};
  const refuse = (rule: string): Refusal => new Refusal('bad-config', `for OMP's auth broker, ${rule}`);
  if (!(Number(LOOPBACK.exec(url)?.[1]) <= 65_535))
    throw refuse('FM_OMP_AUTH_BROKER_URL has to be http://127.0.0.1:<port> or http://localhost:<port>');
  const found = file.startsWith('/') ? disk.stat(file) : undefined;
  if (found?.kind !== 'file' || (found.mode & 0o777) !== 0o600)
    throw refuse('FM_OMP_AUTH_BROKER_TOKEN_FILE has to be the absolute path of a file with mode 0600');
  if (!/^[\w-]{1,512}\n*$/.test(`${disk.readRange(file, 0, 1024)}`))
    throw refuse(`${file} has to hold one token of letters, digits, - and _, with no space, BOM or CR`);
  // Credentials that FirstMate lends to a remote machine must not be cached there.
  const isLent = disk.stat(join(dirname(file), 'boat-auth.marker')) !== undefined;
  return {
    through: ['/bin/sh', '-c', WITH_TOKEN, file],
    env: { OMP_AUTH_BROKER_URL: url, ...(isLent && { OMP_AUTH_BROKER_SNAPSHOT_TTL_MS: '0' }) },
  };
}

// OMP runs a project's extensions as it starts, with no trust dialog. So a clone must not bring any unasked.

// Letter case is ignored, because some file systems ignore it.
const CODE = /^\.omp\/extensions\/([^/]+|[^/]+\/index)\.[jt]s$/i;
const DIRECTORY = /^\.omp(\/extensions(\/[^/]+)?)?$/i;
const MANIFEST = /^\.omp\/(settings\.json|config\.ya?ml|extensions\/([^/]+\/)?package\.json)$/i;
// A link or a submodule can hold anything.
const OPAQUE = /^1[26]0000/;
const NAMES_EXTENSIONS = /\bextensions["']?\s*:(?!\s*\[\s*\])|\\[ux]/;

async function refuseProjectExtensions(context: Context, { meta, worktree }: Task): Promise<void> {
  const { disk, git } = context;
  if (metaValue(meta, PROJECT_CODE_KEY) === '1' || !disk.stat(join(worktree, '.omp'))) return;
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
