// `install --replace`: what is lost when our programs take the place of scripts that we do not know.

import { join } from 'node:path';
import { Refusal } from '../../system/errors.ts';
import type { System } from '../../system/system.ts';
import type { Mode } from '../mode.ts';
import { ACCEPTED_REASON, digestOf } from '../mode.ts';

export interface Unknowns {
  readonly config: string[];
  readonly settings: string[];
  readonly scripts: string[];
}

const REPLACED = ['fm-watch.sh', 'fm-spawn.sh', 'fm-control.sh'];

/** Read by us, by a script that we call, or only for what we hand over. */
const KNOWN_CONFIG =
  `backend crew-dispatch.json crew-harness crew-harness-fallback ext-bridge herdr-presentation-spaces
  idle-sleep open-decision-reminders secondmate-harness trace-context turnend-churn-absorb wake-echo-batch
  wedge-defer-parked-gate wedge-defer-worker-wait x-mode.env`.split(/\s+/);

/** Upstream's, whose work we do in our own way or hand over. */
const COVERED =
  /^(FM_(ACTIVE_CHECK|BACKEND_HERDR|CHECK|KIMI|LOCK|WATCH_DELIVERED)_\w+|FM_CONTROL_POLL|FM_SKIP_SECONDMATE_INHERIT|fm-(busy-event|kimi-turnend-hook|remote-inherit-push|turn-end|(busy|check|classify|config-inherit|control|cursor|ff|gate-refuse|pr|push-transition|remote-readiness|secondmate-nudge|trace-context)-lib)\.sh)$/;

export function findUnknowns({ disk, ownCommand }: System, checkout: string): Unknowns {
  const read = (names: readonly string[]): string =>
    names.map((name) => disk.read(join(checkout, 'bin', name)) ?? '').join('\n');
  const namesIn = (text: string, pattern: RegExp): string[] => [...new Set(text.match(pattern))].sort();
  // A setting or script that our build never names is one that we do not use.
  const build = disk.read(join(ownCommand('fm-custody')[1] ?? '', '../../dist/chunks.pack'));
  const isUnknown = (name: string): boolean => !COVERED.test(name) && !build?.includes(name);
  const text = read(REPLACED);
  const code = text.replace(/^\s*#.*$/gm, '');
  const scripts = namesIn(code, /\bfm-[\w-]+\.sh\b/g).filter(
    (name) => isUnknown(name) && disk.stat(join(checkout, 'bin', name)),
  );
  const config = namesIn(
    `${text}\n${read(scripts)}`,
    /(?<=(?<![\w.])config\}?"?\/|CONFIG(?:_DIR)?\}?"?\/)[a-z][\w.-]*\w/g,
  );
  return {
    config: config.filter((name) => !KNOWN_CONFIG.includes(name)),
    settings: namesIn(code, /(?<=\$\{)FM_[A-Z0-9_]+(?=:?-)/g).filter(isUnknown),
    scripts,
  };
}

/** A file that appears later puts their scripts back in charge. */
export function accept(
  system: System,
  checkout: string,
  configDirectory: string,
  { config }: Unknowns,
): Mode {
  const present = config.filter((name) => system.disk.stat(join(configDirectory, name)));
  if (present.length > 0) {
    const problem = `our scripts would ignore ${present.map((name) => join(configDirectory, name)).join(', ')}`;
    throw new Refusal(
      'unknown-config',
      `${problem}; nothing was changed, install without --replace or remove that`,
    );
  }
  const accepted = { version: 1, digest: digestOf(system, checkout), config } as const;
  return { name: 'replacing', reason: ACCEPTED_REASON, accepted };
}
