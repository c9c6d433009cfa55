// Agents whose turns are read from their own logs. Nothing is installed in them.
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { Refusal } from '../../system/errors.ts';
import type { Context } from '../../task/home.ts';
import { cursorLog } from '../logs/cursor.ts';
import { grokLog } from '../logs/grok.ts';
import { kimiLog } from '../logs/kimi.ts';
import { museLog } from '../logs/muse.ts';
import { noteSession } from '../logs/session.ts';
import type { TurnLog } from '../logs/turn-log.ts';
import type { Candidate, Wired, Wiring } from './wiring.ts';

export const grokSessions = reading(grokLog);
export const kimiSessions = reading(kimiLog);
export const cursorTranscripts: Wiring = { ...reading(cursorLog), identify: requireCursorModel };
export const museSessions: Wiring = { ...reading(museLog), identify: requireMuseCredential };

function reading(log: TurnLog): Wiring {
  return {
    log,
    files: (home, id) => [log.note(home, id)],
    install(context, { task, env }): Wired {
      noteSession(context, log, task, env);
      return {};
    },
  };
}

/** The models differ from one account to the next. A list that cannot be had refuses nothing. */
async function requireCursorModel(
  { programs }: Context,
  { executable, model }: Candidate,
): Promise<undefined> {
  if (model === 'default') return;
  const { exitCode, stdout } = await programs.run(executable, ['--list-models'], { timeoutMs: 10_000 });
  const lines = stripVTControlCharacters(stdout).split('\n');
  if (exitCode !== 0 || lines.some((line) => line.trim().startsWith(`${model} - `))) return;
  throw new Refusal('bad-model', `\`${executable} --list-models\` does not list ${model}`, 'usage');
}

/** Without one, muse waits for ever at a login screen. */
async function requireMuseCredential({ disk, tmux }: Context, { env }: Candidate): Promise<undefined> {
  const path = join(env.XDG_CONFIG_HOME || join(env.HOME ?? '', '.config'), 'muse/auth.json');
  if (disk.read(path)?.length) return;
  // A server that we are about to start gets our environment.
  if ((await tmux.givesPanes('META_API_KEY')) ?? env.META_API_KEY) return;
  const remedy = "run `muse login`, or set META_API_KEY in tmux's environment";
  throw new Refusal('harness-unsupported', `muse has no credential in ${path}; ${remedy}`);
}
