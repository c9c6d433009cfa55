// This folder runs inside an agent's process, on Node or Bun. Nothing in it may throw into the agent or hold it open.
export { followRuns } from './runs.ts';
export { followSessions } from './sessions.ts';
