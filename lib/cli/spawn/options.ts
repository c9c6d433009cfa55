import { EFFORTS } from '../../lifecycle/spawn/profile.ts';
import type { Arguments } from '../verb.ts';

export const SPAWN_OPTIONS = {
  brief: {
    type: 'text',
    describe: 'A file that says what to do, or - for stdin; saved as data/<id>/brief.md',
  },
  harness: {
    type: 'text',
    describe: 'The agent, such as claude or pi, or a whole command (default: config/crew-harness)',
  },
  model: { type: 'text', describe: "The agent's name for a model" },
  effort: { type: 'text', describe: 'How hard the model thinks', choices: EFFORTS },
  scout: { type: 'flag', describe: 'The task delivers a report, not a change' },
  mode: {
    type: 'text',
    describe: 'How a change is delivered',
    choices: ['no-mistakes', 'direct-PR', 'local-only'],
  },
  yolo: { type: 'text', describe: 'Whether FirstMate may approve for you', choices: ['on', 'off'] },
  backend: { type: 'text', describe: 'The terminal: tmux, or in a FirstMate checkout any that it has' },
  relaunch: { type: 'flag', describe: 'Start a new worker for a task whose agent has ended' },
  'allow-duplicate-brief': { type: 'text', describe: "The task whose brief this one's may repeat" },
  'allow-project-omp-extensions': { type: 'flag', describe: "Let OMP run the project's own extensions" },
  'prewalk-into': { type: 'text', describe: 'The model that OMP changes to once it has planned' },
  'accepted-local-base': {
    type: 'list',
    describe: "For a local-only ship: start at this commit, the local default branch's tip",
  },
} as const;

export type SpawnCommand = Arguments<typeof SPAWN_OPTIONS>;

/** `a=app b=site` starts two tasks. A path such as `./a=b` is no pair. */
export function isBatch({ words: [first = ''] }: SpawnCommand): boolean {
  return /^[^/]*=/.test(first);
}

export function splitPair(pair: string): [id: string, project: string] | undefined {
  const [, id, project] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
  return id === undefined || project === undefined ? undefined : [id, project];
}
