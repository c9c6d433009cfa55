// The turn signal for opencode's plugin API.

import type { ForeignJson } from '../../system/text.ts';
import { asking, type Ending, textOf } from '../events.ts';
import { failure } from '../trouble.ts';
import { type Channel, Reporter } from './report.ts';

type Hooks = Record<string, (input: ForeignJson) => Promise<void>>;

/** The agent is in a turn while any of its sessions is, a subagent's included. */
export function followSessions(channel: Channel): Hooks {
  // An agent that the worker starts inherits this plugin with its environment, and must not speak for the worker.
  const owner = `${process.pid} ${channel.reporter}`;
  const { FM_REPORTING } = process.env;
  if (FM_REPORTING?.endsWith(` ${channel.reporter}`) && FM_REPORTING !== owner) return {};
  process.env.FM_REPORTING = owner;

  const reporter = new Reporter(channel);
  const working = new Set<string>();
  let ending: Ending = { why: 'no-model-call' };
  // A turn that is cancelled while it retries ends with no error.
  let isRetrying = false;
  const takeStatus = (id: string, isIdle: boolean): void => {
    if (!isIdle && working.size === 0) {
      ending = { why: 'no-model-call' };
      isRetrying = false;
      reporter.tell({ kind: 'session', session: { id } });
      reporter.tell({ kind: 'open' });
      reporter.record('busy', 'status-busy');
    }
    if (!isIdle) working.add(id);
    else if (working.delete(id) && working.size === 0) {
      reporter.tell({ kind: 'close', ending: isRetrying ? { why: 'interrupted' } : ending });
      reporter.record('idle', 'status-idle');
    }
  };

  reporter.record('idle', 'session-start');
  return {
    async event({ event: { type, properties } }): Promise<void> {
      const { sessionID, status, error, part, permission } = properties ?? {};
      if (status?.type === 'retry' || part?.type === 'step-finish') isRetrying = part === undefined;
      if (part?.type === 'text' && part.time?.end) ending = { why: 'finished', text: textOf(part.text) };
      if (type === 'message.part.delta') reporter.tellPiece();
      if (type === 'permission.asked')
        reporter.tell({ kind: 'ask', question: `permission to use ${permission}` });
      if (type === 'permission.replied') reporter.tell({ kind: 'move' });
      if (type === 'session.status') takeStatus(sessionID, status?.type === 'idle');
      if (type === 'question.asked') reporter.tell(asking(properties));
      if (type !== 'session.error') return;
      const { message, statusCode = error?.name } = error?.data ?? {};
      isRetrying = false;
      ending =
        error?.name === 'MessageAbortedError'
          ? { why: 'interrupted' }
          : failure(textOf(message), textOf(statusCode));
    },
    async 'chat.params'(): Promise<void> {
      ending = { why: 'finished' };
      reporter.tell({ kind: 'call' });
    },
    'tool.execute.before': async () => reporter.tell({ kind: 'move' }),
    'tool.execute.after': async () => reporter.tell({ kind: 'move' }),
  };
}
