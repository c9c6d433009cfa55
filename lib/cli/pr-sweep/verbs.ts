import { adoptVerb } from './adopt.ts';
import { commitVerb } from './commit.ts';
import { finalizeVerb } from './finalize.ts';
import { importVerb } from './import.ts';
import { publishVerb } from './publish.ts';
import { recordVerb } from './record.ts';
import { refreshVerb } from './refresh.ts';
import { resolveVerb } from './resolve.ts';
import { resumeVerb } from './resume.ts';
import { routeVerb } from './route.ts';
import { showVerb } from './show.ts';
import { startVerb } from './start.ts';
import { statusVerb } from './status.ts';
import { validateVerb } from './validate.ts';
import type { SweepVerb } from './verb.ts';

/** In the order of a sweep. */
export const SWEEP_VERBS: readonly SweepVerb[] = [
  routeVerb,
  startVerb,
  resumeVerb,
  statusVerb,
  importVerb,
  showVerb,
  recordVerb,
  adoptVerb,
  commitVerb,
  validateVerb,
  publishVerb,
  refreshVerb,
  resolveVerb,
  finalizeVerb,
];
