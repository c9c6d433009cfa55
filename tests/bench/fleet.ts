// Fleets too large for real stand-ins: each window runs `sleep` under the name claude, and is in a turn.
import fs from 'node:fs';
import { identify } from '../../lib/custody/identity.ts';
import { createProcProcesses } from '../../lib/system/proc.ts';
import type { Crew } from './crew.ts';

export function addBusyTasks(crew: Crew, count) {
  fs.mkdirSync(crew.path('sleeper'));
  fs.symlinkSync('/bin/sleep', crew.path('sleeper/claude'));
  const ids = Array.from({ length: count }, (_, index) => `t${index}`);
  const windows = ids.map((id) => {
    fs.mkdirSync(crew.path('trees', id), { recursive: true });
    return `new-window -d -t firstmate: -n fm-${id} -c ${crew.path('trees', id)} ${crew.path('sleeper/claude')} 86400\n`;
  });
  fs.writeFileSync(crew.path('windows'), windows.join(''));
  const panes = crew.sh(`tmux source-file windows; tmux list-panes -a -F '#{window_name} #{pane_pid}'`);
  const pids = new Map(panes.split('\n').map((line) => line.split(' ') as [string, string]));
  const processes = createProcProcesses();
  for (const id of ids) writeTask(crew, id, identify(processes, Number(pids.get(`fm-${id}`))));
  return ids;
}

export function makeIdle(crew: Crew, id) {
  edit(crew, `${id}.busy-state`, (text) => text.replace('=busy', '=idle'));
}

function edit(crew: Crew, entry, change) {
  fs.writeFileSync(`${crew.state}/${entry}`, change(crew.read(`home/state/${entry}`)));
}

/** Makes the task a muse in a turn, with a log of about 100 KB and ten earlier sessions beside it. */
export function logInstead(crew: Crew, id) {
  edit(crew, `${id}.meta`, (text) => text.replace('=claude', '=muse').replace('=s1', '=s1.1.1'));
  edit(crew, `${id}.launch/worker.json`, (text) => text.replace('"s1"', '"s1.1.1"'));
  const opening = (workspace_root) => `${JSON.stringify({ payload: { record: { workspace_root } } })}\n`;
  const started = `${JSON.stringify({ payload: { kind: 'run', run_id: 'a', event: { kind: 'started' } } })}\n`;
  const own = opening(crew.path('trees', id)) + started + `{"text":"${'x'.repeat(1000)}"}\n`.repeat(100);
  for (const [index, text] of [own, ...Array(10).fill(opening('/elsewhere'))].entries()) {
    const session = crew.path(`user/.local/share/muse/sessions/2026/01/${10 + index}`, id);
    fs.mkdirSync(session, { recursive: true });
    fs.writeFileSync(`${session}/session.jsonl`, text);
  }
}

/** Gives a task's claude our hooks, and a transcript of about that size. Returns what adds one more step to it. */
export function addTranscript(crew: Crew, id, bytes) {
  const log = crew.path(`${id}.jsonl`);
  const line = (record) => `${JSON.stringify({ ...record, timestamp: new Date().toISOString() })}\n`;
  const step = () =>
    line({ type: 'api-request', querySource: 'repl_main_thread' }) +
    line({ type: 'assistant', message: { content: [{ type: 'tool_use', name: 'Bash' }] } }) +
    line({ type: 'user', message: { content: [{ type: 'tool_result', content: 'x'.repeat(2000) }] } });
  const payload = { session_id: id, transcript_path: log };
  const prompted = { version: 1, at: Date.now(), hook: 'user-prompt-submit', pid: 1, payload };
  fs.writeFileSync(`${crew.state}/${id}.launch/s1.signals`, line(prompted));
  fs.writeFileSync(`${crew.state}/${id}.launch/report-turn`, '#!/bin/sh\n', { mode: 0o700 });
  fs.writeFileSync(log, step().repeat(Math.ceil(bytes / step().length)));
  return () => fs.appendFileSync(log, step());
}

function writeTask(crew: Crew, id, agent) {
  const write = (entry, text) => fs.writeFileSync(`${crew.state}/${id}.${entry}`, `${text}\n`);
  const keys = {
    window: `firstmate:fm-${id}`,
    endpoint_task_id: id,
    worktree: crew.path('trees', id),
    project: crew.project,
  };
  const meta = {
    ...keys,
    harness: 'claude',
    kind: 'ship',
    mode: 'local-only',
    yolo: 'off',
    busy_gen: 'g1',
    spawn_gen: 's1',
  };
  write(
    'meta',
    Object.entries(meta)
      .map((pair) => pair.join('='))
      .join('\n'),
  );
  write('busy-gen', 'g1');
  write(
    'busy-state',
    `v1 gen=g1 seq=2 state=busy source=claude-hook event=user-prompt-submit ts=${Math.floor(Date.now() / 1000)}`,
  );
  fs.mkdirSync(`${crew.state}/${id}.launch`);
  write(
    'launch/worker.json',
    JSON.stringify({
      version: 1,
      generation: 's1',
      agent,
      launcher: null,
      profile: null,
      survivors: [],
      exited: false,
    }),
  );
}
