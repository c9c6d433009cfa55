import { runHook } from '../lib/harness/hook.ts';

runHook(process.argv.slice(2)).catch(() => {});
