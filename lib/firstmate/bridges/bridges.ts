import type { HarnessRow } from '../../harness/harness.schema.ts';
import type { Bridge } from './bridge.ts';
import { devinBridge } from './devin.ts';
import { hermesBridge } from './hermes.ts';

const BRIDGES: Partial<Record<HarnessRow['signals'], Bridge>> = {
  'devin-bridge': devinBridge,
  'hermes-bridge': hermesBridge,
};

export function bridgeOf(harness: HarnessRow | undefined): Bridge | undefined {
  return harness && BRIDGES[harness.signals];
}
