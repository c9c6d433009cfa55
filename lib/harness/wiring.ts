import type { Context } from '../task/home.ts';
import type { HarnessRow } from './harness.schema.ts';
import { writeReporter } from './reporter.ts';
import { claudeHooks } from './wirings/claude.ts';
import { codexHooks } from './wirings/codex.ts';
import { cursorTranscripts, grokSessions, kimiSessions, museSessions } from './wirings/logged.ts';
import { ompExtension } from './wirings/omp.ts';
import { opencodePlugin } from './wirings/opencode.ts';
import { piExtension } from './wirings/pi.ts';
import type { Wired, Wiring, WiringRequest } from './wirings/wiring.ts';

const WIRINGS: Readonly<Record<HarnessRow['signals'], Wiring | undefined>> = {
  'claude-hooks': claudeHooks,
  'codex-hooks': codexHooks,
  'cursor-log': cursorTranscripts,
  'devin-bridge': undefined,
  'grok-log': grokSessions,
  'hermes-bridge': { source: 'hermes-hook' },
  'kimi-log': kimiSessions,
  'muse-log': museSessions,
  'omp-extension': ompExtension,
  'opencode-plugin': opencodePlugin,
  'pi-extension': piExtension,
  command: {
    source: 'fm-report',
    install: (_context, { reporter }) => ({ env: { FM_REPORT_TURN: reporter } }),
  },
  none: undefined,
};

/** Undefined for an agent that gives no turn signal. */
export function wiringOf(harness: HarnessRow | undefined): Wiring | undefined {
  return harness && WIRINGS[harness.signals];
}

export function busySource(harness: HarnessRow | undefined): string | undefined {
  return wiringOf(harness)?.source;
}

/** Writes the agent's hooks, and returns what its command needs to load them. */
export function installWiring(
  context: Context,
  harness: HarnessRow,
  busyGeneration: string,
  request: Omit<WiringRequest, 'reporter'>,
): Wired {
  const { install, source } = wiringOf(harness) ?? {};
  if (install === undefined) return {};
  const { task, turnEndMarker } = request;
  const reporter = source ? writeReporter(context, task.id, [busyGeneration, source, turnEndMarker]) : '';
  return install(context, { ...request, reporter });
}

/** Of every kind, since a task can change agents. An old receipt would silence the successor's doorbell. */
export function removeWiring({ disk, home }: Context, id: string): void {
  for (const wiring of Object.values(WIRINGS)) {
    const doorbell = wiring?.doorbell?.(home, id);
    const ofDoorbell = doorbell ? [doorbell.marker, doorbell.failure, `${doorbell.marker}.requests`] : [];
    for (const path of [...(wiring?.files?.(home, id) ?? []), ...ofDoorbell])
      if (disk.stat(path)) disk.remove(path);
  }
}
