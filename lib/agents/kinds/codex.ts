import { type ForeignJson, parseJson } from '../../system/text.ts';
import { asking, type Ending, type TurnEvent, textOf } from '../events.ts';
import { type Hook, hookCommand } from '../hooks.ts';
import type { AgentKind, LaunchExtras } from '../kind.ts';
import type { HarnessRow } from '../row.schema.ts';
import { failure } from '../trouble.ts';

const ROW: HarnessRow = {
  version: 1,
  executable: 'codex',
  releases: { packages: ['@openai/codex'], oldest: '0.177.0' },
  // On the shared server, a turn and its tools would outlive the worker.
  args: ['--no-daemon', '--dangerously-bypass-approvals-and-sandbox'],
  modelArgs: ['--model', '{model}'],
  effortArgs: ['-c', 'model_reasoning_effort="{effort}"'],
  efforts: ['low', 'medium', 'high', 'xhigh'],
  inherit: ['CODEX_HOME'],
  resumeArgs: ['resume', '{session}'],
  signals: 'codex-hooks',
  firstTurnSeconds: 10,
  processName: 'codex',
  interruptKeys: ['Escape'],
  exitCommand: '/quit',
  composer: { above: '^─{8,}', prompt: '^›', below: '^─{8,}' },
  working: 'esc to interrupt',
  dialog: '^(Press enter to |enter (continue|confirm|select) )|Trust this folder\\?|Hooks need review',
};

const HOOKS: readonly Hook[] = ['SessionStart', 'UserPromptSubmit', 'Stop', 'Interrupt'];

export const codex: AgentKind = {
  rows: { codex: ROW },
  signals: 'codex-hooks',
  isKnownByPrefix: true,
  sharedServer: /^codex app-server.* --managed-daemon/,
  source: 'codex-hook',
  /** The hooks go on the command line, where they add to the user's own. Unless trusted, they open a dialog. */
  install(_context, { reporter }): LaunchExtras {
    const hooks = HOOKS.flatMap((hook) => {
      // A JSON string is a TOML string too.
      const command = JSON.stringify(hookCommand(reporter, hook));
      return ['-c', `hooks.${hook}=[{hooks=[{type="command",command=${command}}]}]`];
    });
    return { args: ['--dangerously-bypass-hook-trust', ...hooks] };
  },
  log: {
    hints: ['"event_msg"', '"response_item"'],
    timeOf: ({ timestamp }) => Date.parse(timestamp),
    eventsOf: ({ payload }) => eventsOf(payload ?? {}),
  },
};

/** No hook fires when a model's error ends a turn, so only the rollout shows that. A compaction is a turn there. */
function eventsOf(payload: ForeignJson): TurnEvent[] {
  switch (payload.type) {
    case 'task_started':
      return [{ kind: 'open' }];
    case 'item_completed':
      return payload.item?.type === 'UserMessage' ? [{ kind: 'call' }] : [];
    case 'token_count':
      return [{ kind: 'call' }, ...limitEvents(payload.rate_limits ?? {})];
    case 'function_call':
      return [
        payload.name === 'request_user_input' ? asking(parseJson(payload.arguments)) : { kind: 'move' },
      ];
    case 'message':
      return payload.role === 'assistant' ? [{ kind: 'move' }] : [];
    case 'reasoning':
    case 'custom_tool_call':
    case 'custom_tool_call_output':
    case 'function_call_output':
      return [{ kind: 'move' }];
    case 'turn_aborted':
      return [{ kind: 'close', ending: { why: 'interrupted' } }];
    case 'task_complete':
      return [{ kind: 'close', ending: endingOf(payload) }];
    default:
      return [];
  }
}

function limitEvents({ primary, secondary }: ForeignJson): TurnEvent[] {
  const resets = [primary, secondary].flatMap((window) =>
    window?.used_percent >= 100 ? window.resets_at * 1000 : [],
  );
  const resetMs = Math.max(...resets);
  return resetMs > 0 ? [{ kind: 'limit', limit: { resetMs } }] : [];
}

function endingOf({ error, last_agent_message: message, time_to_first_token_ms: wait }: ForeignJson): Ending {
  if (!error)
    return { why: (message ?? wait ?? null) === null ? 'no-model-call' : 'finished', text: textOf(message) };
  const info = error.codex_error_info;
  const [name = info, detail]: ForeignJson[] =
    (typeof info === 'object' && Object.entries(info ?? {})[0]) || [];
  return failure(textOf(error.message), textOf(detail?.http_status_code ?? name));
}
