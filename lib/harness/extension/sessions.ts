// The turn signal for opencode's plugin API.
import { createReport } from './report.ts';

interface SessionEvent {
  readonly type: string;
  readonly properties?: { readonly sessionID?: string; readonly status?: { readonly type: string } };
}

interface Hooks {
  event?(input: { event: SessionEvent }): Promise<void>;
}

/** The agent is in a turn while any of its sessions is, a subagent's included. */
export function followSessions(reporter: string): Hooks {
  // An agent that the worker starts inherits this plugin with its environment, and must not speak for the worker.
  const owner = `${process.pid} ${reporter}`;
  if (process.env.FM_REPORTING?.endsWith(` ${reporter}`) && process.env.FM_REPORTING !== owner) return {};
  process.env.FM_REPORTING = owner;

  const report = createReport(reporter);
  const working = new Set<string | undefined>();
  report('idle', 'session-start');
  return {
    async event({ event: { type, properties } }): Promise<void> {
      if (type !== 'session.status') return;
      const wasWorking = working.size > 0;
      if (properties?.status?.type === 'idle') working.delete(properties.sessionID);
      else working.add(properties?.sessionID);
      if (wasWorking && working.size === 0) report('idle', 'status-idle');
      if (!wasWorking && working.size > 0) report('busy', 'status-busy');
    },
  };
}
