// The records that can explain a quiet pane. Each names who is awaited, and what ends the wait.
import { hasCaptainHold } from '../../firstmate/crew-state.ts';
import { type Decision, isCaptainHold, openDecisions, statusLinesFrom } from '../../task/status-log.ts';
import { crewState } from '../crew.ts';
import { isSwitchedOn, Marker, marker } from '../marker.ts';
import { instructionPaths } from '../signals/echo-drop.ts';
import type { Watch } from '../watch.ts';
import type { Window } from './markers.ts';

export interface Wait {
  readonly what: string;
  readonly action: string;
  /** When it began: with the last status line, when we first noticed it, or at a time that nobody wrote down. */
  readonly start: 'status' | 'noticed' | 'unknown';
  /** A captain who is away is not reminded. */
  readonly onCaptain?: true;
}

const WAITS = {
  transfer: {
    what: 'captain-held, awaiting the captain - verified hold transfer',
    action: 'answer the held decision or release the hold',
    start: 'status',
    onCaptain: true,
  },
  declared: {
    what: 'declared wait, awaiting external',
    action: 'confirm the wait still holds',
    start: 'status',
  },
  gate: {
    what: "verified wait at a parked gate, awaiting firstmate's ask-user decision",
    action: "decide the gate's ask-user finding and relay the decision to the crewmate",
    start: 'unknown',
  },
  blocked: {
    what: 'worker blocker, awaiting the supervisor',
    action: 'firstmate to clear and resolve the blocker',
    start: 'status',
  },
  'needs-decision': {
    what: 'worker decision, awaiting the supervisor',
    action: 'firstmate to answer the decision',
    start: 'status',
  },
  hold: {
    what: 'backlog captain hold, awaiting the captain',
    action: 'captain to answer or release the hold',
    start: 'noticed',
    onCaptain: true,
  },
} as const satisfies Record<string, Wait>;

export async function findWait(watch: Watch, window: Window): Promise<Wait | undefined> {
  const { task, last, isHeld } = window;
  if (isCaptainHold(watch.env, last)) return WAITS.transfer;
  if (isHeld) {
    // A pipeline that has started since outranks the declaration.
    const { verdict, fromPipeline } = await crewState(watch, task.id, task);
    if (verdict !== 'working' || !fromPipeline) return WAITS.declared;
  } else if (isSwitchedOn(watch, 'wedge-defer-parked-gate') && (await isParkedOnQuestion(watch, window)))
    return WAITS.gate;
  const question = isSwitchedOn(watch, 'wedge-defer-worker-wait')
    ? unansweredLastLine(watch, task.id)
    : undefined;
  if (question) return WAITS[question.verb];
  return (await hasCaptainHold(watch, task.id)) ? WAITS.hold : undefined;
}

/** The pipeline waits for a person, and the supervisor has been asked about that very run. */
async function isParkedOnQuestion(watch: Watch, { task }: Window): Promise<boolean> {
  const open = [...openDecisions(watch.env, statusLinesFrom(watch, task.id, 0)).values()];
  const keys = open.filter(({ verb }) => verb === 'needs-decision').map(({ key }) => key);
  if (keys.length === 0) return false;
  const { verdict, line } = await crewState(watch, task.id, task);
  const parts = line.split(' · ');
  const run = parts.find((part) => part.startsWith('run: '))?.slice('run: '.length);
  const isAsking = verdict === 'parked' && parts.includes('ask-user: authority decision');
  return isAsking && run !== undefined && keys.some((key) => key.startsWith(`nm-${run}-`));
}

function unansweredLastLine(watch: Watch, id: string): Decision | undefined {
  const lines = statusLinesFrom(watch, id, 0);
  const question = [...openDecisions(watch.env, lines).values()].find(
    ({ index }) => index === lines.length - 1,
  );
  if (question === undefined || question.key.startsWith('pending-reply-')) return undefined;
  const asked = marker(watch, `${id}.status`).age();
  return instructionPaths(watch, id).some((path) => new Marker(watch, path).age() < asked)
    ? undefined
    : question;
}
