// `lookalike.mjs AGENT ARGUMENT...`: draws that agent's input box and keeps its log of turns, with no model behind it.
// Its own log and its moods (swallow, hold-turn, drop-enter) are the stand-in worker's. `unreported`
// turns give no signal, and in pi's `no-model` runs the model is never asked, as in an OMP past its --max-time.
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';

const [agent, ...argv] = process.argv.slice(2);
const { HOME, XDG_DATA_HOME = `${HOME}/.local/share`, HERMES_HOME, GOTMPDIR, FM_STAND_IN_DIR } = process.env;
const id = /fm-([^/]+)\/gotmp$|([^/]+)\.tmp\/gotmp$/.exec(GOTMPDIR).slice(1).join('');
const inbox = `${process.env.FM_HOME}/state/${id}.inbox`;
const cwd = process.cwd();
const session = randomUUID();
const CURSOR = '\x1b7';

const read = (path) => (fs.existsSync(path) ? fs.readFileSync(path, 'utf8') : '');
const own = (suffix) => join(FM_STAND_IN_DIR, `${id}.${suffix}`);
const feels = (mood) => read(own('mood')).includes(mood);
const log = (line) => fs.appendFileSync(own('log'), `${line}\n`);
function add(path, record) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.appendFileSync(path, `${JSON.stringify(record)}\n`);
}
const boxed = (prompt, draft) => {
  const rows = `${prompt} ${draft}`.match(/.{1,70}/gu);
  const row = (text, index) =>
    `│ ${text}${index === rows.length - 1 ? CURSOR : ''}${' '.repeat(71 - text.length)}│`;
  return [`╭${'─'.repeat(72)}╮`, ...rows.map(row), `╰${'─'.repeat(72)}╯`];
};

/** `turn` is told `open`, `completed` or `cancelled`. */
const LOOKS = {
  cursor: {
    draw: (draft, busy) => [
      ` \x1b[2m→ \x1b[0m${draft || '\x1b[7mA\x1b[0;2mdd a follow-up\x1b[0m'}${busy ? '   ctrl+c to stop' : ''}`,
      '',
      `  Run Everything${CURSOR}`,
    ],
    turn(what) {
      const project = `${HOME}/.cursor/projects/${cwd.replace(/\W+/g, '-')}`;
      const record = what === 'open' ? { role: 'user' } : { type: 'turn_ended', status: what };
      add(`${project}/agent-transcripts/${session}/${session}.jsonl`, record);
      fs.writeFileSync(`${project}/.workspace-trusted`, JSON.stringify({ workspacePath: cwd }));
    },
  },
  devin: { draw: () => ['devin'], turn() {}, prompt: () => read(argv[argv.indexOf('--prompt-file') + 1]) },
  grok: {
    key: '\x03',
    draw: (draft, busy) => [...boxed('❯', draft), busy ? 'Ctrl+c:cancel' : 'Shift+Tab:mode'],
    turn: (what) =>
      add(
        `${HOME}/.grok/sessions/${encodeURIComponent(cwd)}/${session}/events.jsonl`,
        what === 'open' ? { type: 'turn_started' } : { type: 'turn_ended', outcome: what },
      ),
  },
  hermes: {
    key: '\x03',
    prompt: () => '',
    draw: (draft, busy) => [
      ` ─ ${busy ? 'computing… · 2s' : 'ready'} │ model │`,
      ` ❯ ${draft || (busy ? 'Ctrl+C to interrupt…' : 'Try "/help" for commands')}${CURSOR}`,
    ],
    turn: (what) => spawnSync(`${HERMES_HOME}/fm-turn-end.sh`, [what === 'open' ? 'busy' : 'idle', session]),
  },
  kimi: {
    prompt: () => '',
    draw: (draft) => [...boxed('>', draft), `context: ${turns}%`],
    turn(what) {
      const sessionDir = `${HOME}/.kimi-code/sessions/${session}`;
      const type = what === 'open' ? 'turn.prompt' : 'turn.ended';
      add(`${sessionDir}/agents/main/wire.jsonl`, { type, turnId: turns, reason: what });
      add(`${HOME}/.kimi-code/session_index.jsonl`, { sessionDir, workDir: cwd });
    },
  },
  muse: {
    draw: (draft) => ['── Voice input ──', `⟩ ${draft}${CURSOR}`],
    turn(what) {
      const day = new Date().toISOString().slice(0, 10).replaceAll('-', '/');
      const path = `${XDG_DATA_HOME}/muse/sessions/${day}/${session}/session.jsonl`;
      if (!fs.existsSync(path)) add(path, { payload: { record: { workspace_root: cwd } } });
      const event = what === 'open' ? { kind: 'started' } : { kind: 'terminal', terminal: what };
      add(path, { payload: { kind: 'run', run_id: `run-${turns}`, event } });
      if (what === 'cancelled') draft ||= 'the cancelled prompt';
    },
  },
  pi: {
    draw: (draft) => [`run ${turns}`, '─'.repeat(40), `${draft}${CURSOR}`, '─'.repeat(40)],
    turn(what) {
      if (what !== 'open') return raise('turn_end', 'agent_end');
      raise('agent_start');
      if (!feels('no-model')) raise('turn_start');
    },
  },
};

const { draw, turn, key: interruptKey = '\x1b', prompt = () => argv.at(-1) } = LOOKS[agent];
let draft = '';
let said = '';
let busy = false;
let turns = 0;

const redraw = () =>
  process.stdout.write(`\x1b[H\x1b[J\x1b[3J${[said, '', ...draw(draft, busy)].join('\r\n')}\x1b8`);

function runLines(text) {
  for (const [, command] of text.matchAll(/(?:^|: )run: (.*)$/gm)) spawnSync('/bin/sh', ['-c', command]);
}

function submit(text) {
  log(`input ${JSON.stringify(text)}`);
  if (feels('swallow')) return;
  if (text === '/exit') process.exit(0);
  said = text.replace(/^\/reasoning (\w+)$|.*/s, (_, effort) => (effort ? `reasoning: ${effort}` : ''));
  if (said) return;
  turns++;
  busy = true;
  if (!feels('unreported')) turn('open');
  if (feels('no-model')) return endWithoutModel();
  const brief = read(/brief at (\S+)/.exec(text)?.[1] ?? '') || text;
  if (!brief.includes('## Progress note')) runLines(brief);
  for (const name of fs.existsSync(inbox)
    ? fs.readdirSync(inbox).filter((each) => each.endsWith('.msg'))
    : []) {
    runLines(read(join(inbox, name)));
    fs.renameSync(join(inbox, name), join(inbox, 'handled', name));
  }
}

function endTurn(how) {
  busy = false;
  if (!feels('unreported')) turn(how);
  log(how);
  redraw();
}

const handlers = [];
function raise(...names) {
  for (const name of names)
    for (const [wanted, handler] of handlers) if (wanted === name) handler({}, { isIdle: () => !busy });
}

function endWithoutModel() {
  busy = false;
  raise('agent_end');
  log('no-model');
}

/** Gives pi's `-e` file as much of the extension API as ours uses. */
async function loadExtension(path) {
  fs.copyFileSync(path, own('extension.mjs'));
  const { default: extend } = await import(own('extension.mjs'));
  const send = (text) => {
    submit(text);
    redraw();
  };
  extend({
    on: (name, handler) => handlers.push([name, handler]),
    sendMessage: ({ content }) => send(content),
    sendUserMessage: send,
  });
  raise('session_start');
}

function press(key) {
  if (key === interruptKey && busy) endTurn('cancelled');
  else if (key === interruptKey && agent === 'hermes') process.exit(0);
  else if (key === '\x15') draft = '';
  else if (key >= ' ') draft += key;
  else if (key === '\r' && feels('drop-enter')) fs.writeFileSync(own('mood'), '');
  else if (key === '\r' && draft !== '') {
    const text = draft;
    draft = '';
    submit(text);
  }
}

fs.writeFileSync(own('mood'), read(own('next-mood')));
log(`start ${process.pid} ${JSON.stringify(argv)}`);
process.stdin.setRawMode(true).setEncoding('utf8');
process.stdin.on('data', (input) => {
  for (const key of input) press(key);
  redraw();
});
setInterval(() => busy && !feels('hold-turn') && endTurn('completed'), 20);
if (agent === 'pi') await loadExtension(argv[argv.indexOf('-e') + 1]);
if (prompt()) submit(prompt());
redraw();
