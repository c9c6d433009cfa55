// A tool's settings come from Git's configuration, which a commit on the branch cannot change.
import { Refusal } from '../system/errors.ts';
import type { GitConfig } from '../system/git.ts';

/** One section of it. The last value of a key wins, and one that makes no sense is refused. */
export class ToolSettings<Key extends string> {
  constructor(
    private readonly config: GitConfig,
    private readonly section: string,
  ) {}

  /** Every value, trimmed. A key without a value gives a blank one. */
  texts(key: Key): string[] {
    return this.values(key).map((value) => value?.trim() ?? '');
  }

  flag(key: Key): boolean {
    // To Git, a key without a value is true.
    const text =
      this.values(key)
        .map((value) => value?.trim() ?? 'true')
        .at(-1) ?? 'false';
    if (/^(true|yes|on|1)$/i.test(text)) return true;
    if (/^(false|no|off|0|)$/i.test(text)) return false;
    throw this.refusal(key, 'true or false', text);
  }

  count(key: Key, fallback: number, least: number, most: number): number {
    const text = this.texts(key).at(-1) ?? `${fallback}`;
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw this.refusal(key, `a whole number from ${least} to ${most}`, text);
  }

  amount(key: Key, fallback: number, ceiling: number): number {
    const text = this.texts(key).at(-1) ?? `${fallback}`;
    if (/^\d+(\.\d+)?$/.test(text) && Number(text) > 0 && Number(text) < ceiling) return Number(text);
    throw this.refusal(key, `a number above 0 and below ${ceiling}`, text);
  }

  requireOnly(keys: readonly Key[]): void {
    const known = keys.map((key) => this.nameOf(key));
    const names = [...this.config.keys()].filter((name) => name.startsWith(`${this.section}.`));
    const stray = names.find((name) => !known.includes(name));
    if (stray) throw badSetting(`${stray} is not a setting; the settings are ${keys.join(', ')}`);
  }

  private values(key: Key): readonly (string | undefined)[] {
    return this.config.get(this.nameOf(key)) ?? [];
  }

  private nameOf(key: Key): string {
    return `${this.section}.${key.toLowerCase()}`;
  }

  private refusal(key: Key, rule: string, text: string): Refusal {
    return badSetting(`${this.section}.${key} takes ${rule}, not ${JSON.stringify(text)}`);
  }
}

export function badSetting(message: string): Refusal {
  return new Refusal('bad-config', message);
}
