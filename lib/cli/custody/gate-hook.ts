import { resolve } from 'node:path';
import { refuseGateAgent } from '../../claims/authority.ts';
import { requireGate } from '../../claims/gate.ts';
import { type HookState, installHook, readHookState, removeHook } from '../../claims/gate-hook.ts';
import { parseAction } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { defineVerb } from '../verb.ts';
import { gateHookSchema } from './gate-hook.schema.ts';

const ACTIONS = { install: installHook, remove: removeHook, status: (): boolean => false };

const MEANING: Record<HookState, string> = {
  active: "a push to a branch is refused while that branch's worker is being replaced",
  absent: 'branches cannot be reserved; `fm-custody gate-hook install` adds the hook',
  bypassed: "the gate's own pre-receive hook does not run ours; `no-mistakes init` repairs it",
};

export const gateHook = defineVerb({
  name: 'gate-hook',
  words: '<install|remove|status> [project]',
  summary: "Manage the hook that lets recovery reserve a branch in a project's no-mistakes gate.",
  options: {},
  examples: [['fm-custody gate-hook install ~/src/app', 'A hook of your own stays, and runs after it']],
  async run({ words: [action = '', project = '.'], options }, system) {
    const act = ACTIONS[parseAction(action, ['install', 'remove', 'status'])];
    await refuseGateAgent(system);
    const gate = await requireGate(system, resolve(system.cwd, project));
    const changed = act(system.disk, gate);
    const state = readHookState(system.disk, gate);
    if (options.json) printJson(gateHookSchema, { gate, state, changed });
    else print(`gate hook ${state} in ${gate}: ${MEANING[state]}`);
  },
});
