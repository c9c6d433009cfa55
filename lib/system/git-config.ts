import type { Git, Repository } from './git.ts';

/** Every value of each key, in Git's order. Sections and names are in lower case; a bare key has no value. */
export type GitConfig = ReadonlyMap<string, readonly (string | undefined)[]>;

export async function readGitConfig(git: Git, { topLevel }: Repository): Promise<GitConfig> {
  const config = new Map<string, (string | undefined)[]>();
  const listing = await git.output(topLevel, ['config', '--list', '-z']);
  for (const entry of listing.split('\0').filter(Boolean)) {
    const [, key = '', value] = /^([^\n]*)(?:\n(.*))?$/s.exec(entry) ?? [];
    const values = config.get(key) ?? [];
    values.push(value);
    config.set(key, values);
  }
  return config;
}
