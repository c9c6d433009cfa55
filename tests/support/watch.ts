import { appendFileSync, existsSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { chooseDuties } from '../../lib/cli/host.ts';
import { deliver } from '../../lib/watch/deliver.ts';
import { readFleet } from '../../lib/watch/fleet.ts';
import { openWatch } from '../../lib/watch/run.ts';
import { scratchCheckout } from './checkout.ts';
import { scratchContext } from './scratch.ts';

/** Answers for a task with the line in `state/.crew-<id>`. */
export const CREW_STATE = { 'fm-crew-state.sh': 'cat "$FM_STATE_OVERRIDE/.crew-$1" 2>/dev/null' };

/** A watcher's context in a scratch home, with screens in place of tmux, and ways to arrange that home. */
export async function scratchWatch(t, { lineage = 'alone', siblings = {}, env = {}, mode = 'block' } = {}) {
  const context =
    lineage === 'alone'
      ? scratchContext(t, env)
      : scratchCheckout(t, lineage, { ...CREW_STATE, ...siblings }, env);
  const screens = new Map();
  const paneOf = ({ id, window }) =>
    screens.has(id) && window === `crew:fm-${id}` ? [{ handle: { terminal: 'tmux', pane: id } }] : [];
  const terminal = {
    locate: (_, places) => places.map(async (place) => ({ panes: paneOf(place) })),
    read: async (_, panes) => new Map(panes.map((pane) => [pane, screens.get(pane.handle.pane)])),
  };
  const terminals = new Map([['tmux', terminal]]);
  const warnings = [];
  const duties = await chooseDuties(context);
  const watch = await openWatch(
    { ...context, terminals },
    { mode, duties, warn: (text) => warnings.push(text) },
  );
  const path = (name) => join(watch.home.state, name);
  const write = (name, text = '', fileMode = 0o600) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text, { mode: fileMode });
  };
  return {
    watch,
    screens,
    warnings,
    path,
    write,
    read: (name) => readFileSync(path(name), 'utf8'),
    has: (name) => existsSync(path(name)),
    fleet: () => readFleet(watch),
    switchOn: (name, text = '') => write(`../config/${name}`, text),
    say: (id, ...lines) => appendFileSync(path(`${id}.status`), `${lines.join('\n')}\n`),
    crew: (id, state, source, detail = 'x') =>
      write(`.crew-${id}`, `state: ${state} · source: ${source} · ${detail}\n`),
    backdate(seconds, ...names) {
      for (const name of names)
        utimesSync(path(name), Date.now() / 1000 - seconds, Date.now() / 1000 - seconds);
    },
    addTask(id, extra = {}) {
      const keys = {
        window: `crew:fm-${id}`,
        worktree: path(`../${id}`),
        project: '/p',
        harness: 'claude',
        spawn_gen: 'g1',
        ...extra,
      };
      write(
        `${id}.meta`,
        Object.entries(keys)
          .map(([key, value]) => `${key}=${value}\n`)
          .join(''),
      );
      screens.set(id, `the screen of ${id}\n`);
    },
    turn(id, state, source = 'claude-hook') {
      write(`${id}.busy-gen`, 'b1\n');
      write(`${id}.busy-state`, `v1 gen=b1 seq=2 state=${state} source=${source} event=test ts=1\n`);
    },
    /** Delivers every finding, and gives the reasons with the state directory left out. */
    async reasons(findings) {
      const reasons = [];
      for await (const { reason, whenPrinted } of deliver(watch, findings)) {
        reasons.push(reason.replaceAll(`${watch.home.state}/`, ''));
        whenPrinted?.();
      }
      return reasons;
    },
  };
}

export const epochAgo = (seconds) => Math.floor(Date.now() / 1000) - seconds;
