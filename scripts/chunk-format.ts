/** A chunk ends with a digest of its code, and its cache starts with the same. V8 itself compares only lengths. */
export const STAMP_LENGTH = 32;

export function chunkPath(directory: string, name: string): string {
  return `${directory}/${name.replace(/[^\w-]/g, '_')}.js`;
}
