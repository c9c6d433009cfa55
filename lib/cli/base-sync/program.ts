import type { Program } from '../verb.ts';
import { abandon } from './abandon.ts';
import { grant } from './grant-repair.ts';
import { importVerb } from './import.ts';
import { ownerResume } from './owner-resume.ts';
import { run } from './run.ts';
import { status } from './status.ts';

export const baseSync: Program = {
  name: 'fm-base-sync',
  summary: 'Keep a branch rebased on a moving base and verified, within a budget. It never merges.',
  verbs: [run, status, ownerResume, grant, abandon, importVerb],
};
