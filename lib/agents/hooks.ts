// state/<id>.launch/report-turn, the script through which an agent's hooks report, and the journal that it keeps.
// It is plain sh and names nothing outside state/, so no upgrade of Node or of this package can break it.

import { type ForeignJson, shellCommand, shellWord } from '../system/text.ts';
import type { Context, Home } from '../task/home.ts';
import { busyLock } from '../task/locks.ts';
import { taskPath } from '../task/paths.ts';
import type { Task } from '../task/task.ts';
import { LAUNCH_SOURCE } from './busy-record.ts';
import { type Ending, type LogFormat, type SideWork, type TurnEvent, textOf } from './events.ts';
import { failure } from './trouble.ts';

/** The hooks that Claude Code and Codex share, each with what it tells the busy record and under which name. */
const HOOKS = {
  SessionStart: ['idle', 'session-start'],
  UserPromptSubmit: ['busy', 'user-prompt-submit'],
  Stop: ['idle', 'stop'],
  StopFailure: ['idle', 'stop-failure'],
  Interrupt: ['idle', 'interrupt'],
  SessionEnd: ['idle', 'session-end'],
  PreCompact: ['note', 'pre-compact'],
  PostCompact: ['note', 'post-compact'],
} as const;

export type Hook = keyof typeof HOOKS;

/** What stays the same for a whole generation. */
export interface Reporting {
  readonly busyGeneration: string;
  readonly source: string;
  readonly turnEndMarker: string;
}

/** What an event's name tells, for an agent whose hooks give nothing more. */
export const NAMED_ENDINGS: Readonly<Partial<Record<string, Ending>>> = {
  stop: { why: 'finished' },
  'stop-failure': { why: 'error' },
  interrupt: { why: 'interrupted' },
};

const NAME = 'report-turn';
const JOURNAL = '.signals';
const RUNNING = new RegExp(String.raw`^(\S*/)?(ba|z|da)?sh .*\.launch/${NAME}'? (busy|idle|note)\b`);
// The script's first version ran our Node on a file of the package.
const FIRST_VERSION = /^#!\/bin\/sh\n'?(\/.*?)'? '?(\/.*?\/fm-hook)'? /;

export const JOURNAL_FORMAT: LogFormat = {
  hints: ['{'],
  timeOf: ({ at }) => at,
  eventsOf: ({ event, hook, pid, payload }) => (event ? [event] : hookEvents(hook, pid, payload ?? {})),
};

export function reporterPath(home: Home, id: string): string {
  return taskPath(home, id, 'launch', NAME);
}

export function journalPath(home: Home, { id, generation }: Task): string {
  return taskPath(home, id, 'launch', generation + JOURNAL);
}

export function writeReporter({ disk, home }: Context, task: Task, reporting: Reporting): void {
  disk.replace(reporterPath(home, task.id), reporterText(home, task, reporting), { mode: 0o700 });
  disk.append(journalPath(home, task), '');
}

export function removeJournals({ disk, home }: Context, id: string): void {
  for (const name of disk.list(taskPath(home, id, 'launch')))
    if (name.includes(JOURNAL)) disk.remove(taskPath(home, id, 'launch', name));
}

/** Shell text for a hook. A task that has been torn down has no script, and that must not block a prompt. */
export function hookCommand(reporter: string | undefined, hook: Hook): string {
  const script = reporter === undefined ? `"\${FM_REPORT_TURN:-true}"` : shellCommand(['/bin/sh', reporter]);
  return `${script} ${HOOKS[hook].join(' ')} $PPID || true`;
}

/** Whether these are the arguments of a report that is on its way to the busy record. */
export function isReport(argv: readonly string[]): boolean {
  return RUNNING.test(argv.join(' '));
}

/** A `lost` script may have dropped a signal. An `outdated` one works, until Node or the package moves. */
export function inspectReporter({ disk, home }: Context, task: Task): 'sound' | 'outdated' | 'lost' {
  const path = reporterPath(home, task.id);
  const { size = 0, mode = 0 } = disk.stat(path) ?? {};
  if (disk.stat(journalPath(home, task))) return size > 0 && (mode & 0o500) === 0o500 ? 'sound' : 'lost';
  const text = size > 0 ? `${disk.read(path)}` : '';
  const programs = FIRST_VERSION.exec(text)?.slice(1);
  const generation = programs && `${disk.read(taskPath(home, task.id, 'busy-gen'))}`.trim();
  // Otherwise FirstMate's own scripts started this generation, with hooks of theirs.
  if (programs === undefined || !text.includes(` ${generation} `)) return 'sound';
  return programs.every((program) => disk.realPath(program)) ? 'outdated' : 'lost';
}

function hookEvents(hook: string, pid: number, payload: ForeignJson): TurnEvent[] {
  const { session_id: id, transcript_path: log, last_assistant_message: message } = payload;
  const session: TurnEvent[] = id ? [{ kind: 'session', session: { id, log: textOf(log), pid } }] : [];
  const text = textOf(message);
  const close = (ending: Ending): TurnEvent[] => [
    { kind: 'close', ending },
    { kind: 'side-work', work: backgroundWork([payload.background_tasks ?? []].flat()) },
  ];
  const events: Partial<Record<string, TurnEvent[]>> = {
    'user-prompt-submit': [{ kind: 'open', prompt: textOf(payload.prompt) ?? '' }],
    stop: close({ why: 'finished', text }),
    'stop-failure': close(failure(text, textOf(payload.error))),
    interrupt: close({ why: 'interrupted' }),
    'session-end': [{ kind: 'close' }],
    'pre-compact': [{ kind: 'side-work', work: 'compaction' }],
    'post-compact': [{ kind: 'side-work' }],
  };
  return [...session, ...(events[hook] ?? [])];
}

function backgroundWork(tasks: readonly ForeignJson[]): SideWork | undefined {
  const running = tasks.filter((task) => task?.status === 'running');
  if (running.length === 0) return undefined;
  return running.every(({ type }) => type === 'shell' || type === 'monitor') ? 'job' : 'subagent';
}

// It prints nothing and always succeeds, because a failing hook would fail the agent. A signal that cannot be
// stored empties the busy record, which works on a full disk too, and reads as unknown.
function reporterText(home: Home, task: Task, { busyGeneration, source, turnEndMarker }: Reporting): string {
  return `#!/bin/sh
# ${NAME} busy|idle|note [EVENT [PID]]. With the agent's pid comes its hook's JSON, on standard input.
exec >/dev/null 2>&1
export PATH="/usr/bin:/bin:$PATH" LC_ALL=C
umask 077
generation=${shellWord(busyGeneration)}
record=${shellWord(taskPath(home, task.id, 'busy-state'))}
lock=${shellWord(busyLock(home, task.id).path)}
journal=${shellWord(journalPath(home, task))}
state=$1 event=$2 pid=$3 payload= owner= last= held= tries=0
case $state in busy | idle | note) ;; *) exit 0 ;; esac
case $event in '' | *[!A-Za-z0-9._-]*) event=reported ;; esac
case $pid in *[!0-9]*) pid= ;; esac

if [ -n "$pid" ]; then
  [ -t 0 ] || payload=$(tr -d '\\n')
  # A subagent does not speak for the worker. Nor does a nested agent that inherited the hooks.
  case $payload in *'"agent_id":"'* | *'"agent_id": "'*) exit 0 ;; esac
  if [ -n "$FM_REPORT_TURN" ]; then
    read -r owner <"$journal.pid"
    [ "$owner" = "$pid" ] || { kill -0 "$owner" && exit 0; echo "$pid" >"$journal.pid"; }
  fi
fi

is_current() { read -r armed <${shellWord(taskPath(home, task.id, 'busy-gen'))}; [ "$armed" = "$generation" ]; }
store() {
  now=$(date +%s) || return
  [ -z "$pid" ] || printf '{"version":1,"at":%s000,"hook":"%s","pid":%s,"payload":%s}\\n' \\
    "$now" "$event" "$pid" "\${payload:-null}" >>"$journal" || return
  read -r last <"$record"
  # A session also starts anew in the middle of a turn, which does not end that turn.
  case "$state $event $last" in note* | *' session-start '*) case "$state $last" in
    idle*' source=${LAUNCH_SOURCE} '*) ;; *) return 0 ;; esac ;;
  esac
  seq=\${last#*" gen=$generation seq="} && seq=\${seq%% *}
  case $seq in '' | 0* | *[!0-9]*) seq=0 ;; esac
  echo "v1 gen=$generation seq=$((seq + 1)) state=$state source=${source} event=$event ts=$now" >"$lock" &&
    mv -f "$lock" "$record" || return
  held=
  case "$state $event" in busy* | *' session-'*) ;; *) true >${shellWord(turnEndMarker)} ;; esac
}

# Others lock with a directory of this name. A file keeps them out too, and becomes the record as it lets them in.
take_lock() { set -C; true >"$lock" && held=1; set +C; [ -n "$held" ]; }
until take_lock; do
  if [ -e "$lock" ]; then tries=$((tries + 1)) && sleep 0.05; else tries=$((tries + 25)); fi
  [ "$tries" -lt 100 ] || rm -rf "$lock"
  [ "$tries" -lt 150 ] || { is_current && true >"$record"; exit 0; }
done
! is_current || store || true >"$record"
[ -z "$held" ] || rm -f "$lock"
exit 0
`;
}
