/**
 * For a process that lives all day and mostly waits on system calls: a small heap and no optimising compiler.
 * It takes effect after a moment, because a changed flag makes Node recompile each built-in module that it loads.
 */
export function favourMemoryOverSpeed(): void {
  const apply = async (): Promise<void> => {
    const { setFlagsFromString } = await import('node:v8');
    for (const flag of ['--optimize-for-size', '--no-opt']) setFlagsFromString(flag);
  };
  setTimeout(apply, 500).unref();
}
