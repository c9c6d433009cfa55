import { diagnose, print } from '../output.ts';
import { printResult } from '../result.ts';
import { defineVerb } from '../verb.ts';

export const demo = defineVerb({
  name: 'demo',
  words: '',
  summary: 'Watch a wedged stand-in worker being recovered, in a scratch home. It needs no account.',
  options: {},
  async run({ options }, system): Promise<void> {
    const { runDemo } = await import('../../demo/demo.ts');
    let interrupted = false;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        interrupted = true;
      });
    }
    const say = options.json ? (text: string): void => diagnose('notice', text) : print;
    let steps = 0;
    await runDemo(system, {
      step: (text) => say(`${steps++ === 0 ? '' : '\n'}${steps}. ${text}`),
      detail: (text) => say(text.replace(/^/gm, '   ')),
      isInterrupted: () => interrupted,
    });
    if (options.json) printResult(true, 'recovered', 'demo', {});
    else print('\nrecovered');
  },
});
