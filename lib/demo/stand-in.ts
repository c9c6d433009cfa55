// A worker for the demo and the tests. It looks and reports like Claude Code, but its "model" only moves
// through the inbox, running each line that starts with `run: ` in the brief or an instruction.
//
// Its moods are words in the file $FM_STAND_IN_DIR/<task id>.mood, read afresh each time they matter:
//   swallow       takes input and starts no turn     deaf          reads no input at all
//   ignore-term   survives SIGTERM and SIGHUP        ignore-inbox  takes turns, and leaves its records
//   drop-enter    loses the next Enter               hold-turn     does not end its turn
//   dialog        starts in a trust dialog           crash         ends as it starts
//   outage        meets a server's error in each turn  spin          changes its screen, and tells no hook
// Its next turn also runs the lines of <task id>.rest there, which are what is left of its task.
// A new worker takes its moods from <task id>.next-mood, or has none. It logs to <task id>.log there,
// and keeps the brief that it was given in <task id>.told.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { unless } from '../system/errors.ts';
import { Screen } from './stand-in-screen.ts';

const {
  FM_STAND_IN_DIR: directory = '/nonexistent',
  FM_TASK_ID: id = 'worker',
  FM_TASK_INBOX: inbox = '',
} = process.env;

type Hook = (event: string, payload?: object) => void;

const SPIN_MS = 200;

export function runStandIn(argv: readonly string[]): void {
  setMoods(readOwn('next-mood'));
  writeOwn('told', withBrief(argv.at(-1) ?? ''));
  log(`start ${process.pid} ${JSON.stringify(argv)}`);
  if (feels('crash')) {
    console.error('the stand-in crashed, as it was told to');
    process.exit(3);
  }
  for (const signal of ['SIGTERM', 'SIGHUP'] as const)
    process.on(signal, () => feels('ignore-term') || process.exit(128 + constants.signals[signal]));
  // Without its terminal, only this keeps a worker that ignores hang-ups alive.
  setInterval(() => {}, 60_000);
  process.on('uncaughtException', (error) => log(`error ${error.message}`));

  const hook = hooksFrom(argv);
  const screen = new Screen();
  if (feels('dialog')) {
    screen.showDialog('Do you trust this folder?');
    return;
  }
  screen.listen({
    isDeaf: () => feels('deaf'),
    dropsEnter: () => feels('drop-enter') && setMoods(readOwn('mood').replace('drop-enter', '')),
    onEscape: () => log('interrupt'),
    onSubmit: (text) => submit(text, hook),
  });
  setInterval(() => feels('spin') && screen.tick(), SPIN_MS);
  hook('SessionStart');
  submit(argv.at(-1) ?? '', hook);
}

function submit(text: string, hook: Hook): void {
  log(`input ${JSON.stringify(text.slice(0, 200))}`);
  if (feels('swallow')) return;
  if (text === '/exit') process.exit(0);
  hook('UserPromptSubmit', { prompt: text });
  if (feels('outage')) {
    hook('StopFailure', { error: 'server_error', last_assistant_message: 'API Error: 529 Overloaded' });
    return;
  }
  runLines(readOwn('rest'));
  fs.rmSync(join(directory, `${id}.rest`), { force: true });
  const task = withBrief(text);
  // A successor sees the earlier worker's brief, and does not do that work again.
  if (!task.includes('## Progress note')) runLines(task);
  if (!feels('ignore-inbox')) workThroughInbox();
  const endTurn = setInterval(() => {
    if (feels('hold-turn')) return;
    clearInterval(endTurn);
    hook('Stop');
  }, 10);
}

function withBrief(prompt: string): string {
  const [, path] = /Read the (?:brief|note) at (.+) and follow it/.exec(prompt) ?? [];
  return path ? fs.readFileSync(path, 'utf8') : prompt;
}

function workThroughInbox(): void {
  const names = unless(['ENOENT'], () => fs.readdirSync(inbox)) ?? [];
  for (const name of names.filter((entry) => entry.endsWith('.msg')).sort()) {
    runLines(fs.readFileSync(join(inbox, name), 'utf8'));
    fs.renameSync(join(inbox, name), join(inbox, 'handled', name));
    log(`handled ${name}`);
  }
}

function runLines(text: string): void {
  for (const [, command = ''] of text.matchAll(/(?:^|launch-brief: )run: (.*)$/gm)) {
    spawnSync('/bin/sh', ['-c', command], { stdio: 'ignore' });
  }
}

function hooksFrom(argv: readonly string[]): Hook {
  const path = argv.includes('--settings')
    ? argv[argv.indexOf('--settings') + 1]
    : '.claude/settings.local.json';
  const { hooks = {} } = JSON.parse(unless(['ENOENT'], () => fs.readFileSync(path ?? '', 'utf8')) ?? '{}');
  return (event, payload = {}) => {
    const command = hooks[event]?.[0].hooks[0].command;
    if (command) spawnSync('/bin/sh', ['-c', command], { input: JSON.stringify(payload) });
  };
}

function feels(mood: string): boolean {
  return readOwn('mood').split(/\s+/).includes(mood);
}

function setMoods(moods: string): true {
  writeOwn('mood', moods);
  return true;
}

function writeOwn(suffix: string, text: string): void {
  unless(['ENOENT'], () => fs.writeFileSync(join(directory, `${id}.${suffix}`), text));
}

function readOwn(suffix: string): string {
  return unless(['ENOENT'], () => fs.readFileSync(join(directory, `${id}.${suffix}`), 'utf8')) ?? '';
}

function log(line: string): void {
  unless(['ENOENT'], () => fs.appendFileSync(join(directory, `${id}.log`), `${line}\n`));
}
