import { messageOf } from '../../system/errors.ts';
import type { Finding } from './finding.schema.ts';

export function ok(subject: string, detail: string): Finding {
  return { subject, level: 'ok', detail, fix: null };
}

export function warning(subject: string, detail: string, fix: string): Finding {
  return { subject, level: 'warning', detail, fix };
}

export function problem(subject: string, detail: string, fix: string): Finding {
  return { subject, level: 'problem', detail, fix };
}

/** A look that throws is a problem itself, and stops no other. A refusal's remedy follows its semicolon. */
export async function examine(
  subject: string,
  fix: string,
  look: () => Finding[] | Promise<Finding[]>,
): Promise<Finding[]> {
  try {
    return await look();
  } catch (error) {
    return [problemFrom(subject, messageOf(error), fix)];
  }
}

export function problemFrom(subject: string, message: string, fix: string): Finding {
  const split = message.lastIndexOf('; ');
  return split < 0
    ? problem(subject, message, fix)
    : problem(subject, message.slice(0, split), message.slice(split + 2));
}

export function orElse(findings: Finding[], subject: string, detail: string): Finding[] {
  return findings.length > 0 ? findings : [ok(subject, detail)];
}
