// Where the simulated task keeps things.
export const ID = 'a';
export const HOME = '/crew';
export const STATE = `${HOME}/state`;
export const PROJECT = '/project';
export const WORKTREE = `${HOME}/worktrees/${ID}`;
export const WINDOW = `firstmate:fm-${ID}`;
export const BRIEF = `${HOME}/data/${ID}/brief.md`;
export const META = `${STATE}/${ID}.meta`;
export const INBOX = `${STATE}/${ID}.inbox`;
export const RECORD = `${INBOX}/001.msg`;
export const HANDLED = `${INBOX}/handled/001.msg`;
export const RECOVERY = `${STATE}/${ID}.recovery`;
export const BUSY = `${STATE}/${ID}.busy-state`;
export const BUSY_GENERATION = `${STATE}/${ID}.busy-gen`;
export const LAUNCH = `${STATE}/${ID}.launch`;
export const REPORTER = `${LAUNCH}/report-turn`;
