import type { HarnessRow } from '../../harness/harness.schema.ts';
import { findHarness } from '../../harness/harness.ts';
import type { Context } from '../../task/home.ts';
import type { Bridge } from './bridge.ts';
import { devinBridge } from './devin.ts';
import { hermesBridge } from './hermes.ts';

const BRIDGES: Partial<Record<HarnessRow['signals'], Bridge>> = {
  'devin-bridge': devinBridge,
  'hermes-bridge': hermesBridge,
};

export function bridgeOf(context: Context, agent: { harness: string; command?: string }): Bridge | undefined {
  const harness = findHarness(context, agent.harness);
  const bridge = harness && BRIDGES[harness.signals];
  return agent.command === undefined || bridge?.takesRawCommands ? bridge : undefined;
}
