// How each kind of agent is made to report its turns. The files live in state/, never in the worktree.
import { join } from 'node:path';
import { shellCommand } from '../system/text.ts';
import type { Context } from '../task/home.ts';
import { taskPath } from '../task/paths.ts';
import type { HarnessRow } from './harness.schema.ts';

export interface WiringRequest {
  readonly id: string;
  readonly busyGeneration: string;
  readonly turnEndMarker: string;
}

interface Wiring {
  /** The `source` of its busy records. */
  readonly source: string;
  path(context: Context, id: string): string;
  /** `hook` lacks only the state and the event. */
  content(hook: readonly string[], request: WiringRequest): string;
  readonly flag: string;
}

const WIRINGS: Readonly<Record<HarnessRow['signals'], Wiring | undefined>> = {
  'claude-hooks': {
    source: 'claude-hook',
    path: ({ home }, id) => taskPath(home, id, 'launch', 'claude-settings.json'),
    content: claudeSettings,
    flag: '--settings',
  },
  'pi-extension': {
    source: 'pi-ext',
    path: ({ home }, id) => join(home.state, `${id}.pi-ext.ts`),
    content: piExtension,
    flag: '-e',
  },
  none: undefined,
};

/** Undefined for an agent that gives no turn signal. */
export function busySource({ signals }: HarnessRow): string | undefined {
  return WIRINGS[signals]?.source;
}

/** Writes the agent's hooks, and returns the arguments that load them. */
export function installWiring(context: Context, harness: HarnessRow, request: WiringRequest): string[] {
  const wiring = WIRINGS[harness.signals];
  if (wiring === undefined) return [];
  const { id, busyGeneration, turnEndMarker } = request;
  const hook = [
    ...context.ownCommand('fm-hook'),
    context.home.state,
    id,
    busyGeneration,
    wiring.source,
    turnEndMarker,
  ];
  context.disk.replace(wiring.path(context, id), wiring.content(hook, request));
  return [wiring.flag, wiring.path(context, id)];
}

export function removeWiring(context: Context, id: string): void {
  for (const wiring of Object.values(WIRINGS)) if (wiring) context.disk.remove(wiring.path(context, id));
}

function claudeSettings(hook: readonly string[]): string {
  const on = (state: string, event: string): object[] => [
    { hooks: [{ type: 'command', command: `${shellCommand([...hook, state, event])} || true` }] },
  ];
  const hooks = {
    SessionStart: on('idle', 'session-start'),
    UserPromptSubmit: on('busy', 'user-prompt-submit'),
    Stop: on('idle', 'stop'),
    StopFailure: on('idle', 'stop-failure'),
    SessionEnd: on('idle', 'session-end'),
  };
  return JSON.stringify({ hooks });
}

function piExtension([program, ...args]: readonly string[], { turnEndMarker }: WiringRequest): string {
  return `import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs';

let reported = Promise.resolve();
const report = (...event) =>
  (reported = reported.then(
    () => new Promise((done) => execFile(${JSON.stringify(program)}, [...${JSON.stringify(args)}, ...event], { timeout: 10000 }, () => done())),
  ));

export default function (pi) {
  pi.on('session_start', () => report('idle', 'session-start'));
  pi.on('agent_start', () => report('busy', 'agent-start'));
  pi.on('agent_end', (event) => (event?.willContinue ? undefined : report('idle', 'agent-end')));
  pi.on('turn_end', () => writeFile(${JSON.stringify(turnEndMarker)}, '', () => {}));
}
`;
}
