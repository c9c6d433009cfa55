import { Refusal } from '../system/errors.ts';

const TASK_ID = /^[A-Za-z0-9_-][A-Za-z0-9._-]{0,63}$/;

export function isTaskId(text: string): boolean {
  return TASK_ID.test(text);
}

export function requireTaskId(text: string): string {
  if (isTaskId(text)) return text;
  const rule = 'use 1 to 64 letters, digits, dots, dashes or underscores, and no dot first';
  throw new Refusal('bad-id', `invalid task id ${JSON.stringify(text.slice(0, 80))}: ${rule}`, 'usage');
}
