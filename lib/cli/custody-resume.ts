// fm-custody resume: bringing a crew back.

import { refuseGateAgent } from '../claims/authority.ts';
import { observe } from '../recovery/observe.ts';
import { Refusal } from '../system/errors.ts';
import type { System } from '../system/system.ts';
import { oneLine } from '../system/text.ts';
import { openHome } from '../task/home.ts';
import { isLocalWorker, listTaskIds, loadTask } from '../task/task.ts';
import { lookAtAgent } from '../worker/agent.ts';
import { type Resumed, resumedSchema } from './output.schema.ts';
import { print, printJson, showProgress } from './output.ts';
import { changeTask, warnOfDialog } from './target.ts';
import { defineVerb } from './verb.ts';

const AT_ONCE = 4;

type Outcome = Resumed['tasks'][number];

export const resume = defineVerb({
  name: 'resume',
  words: '[id..]',
  summary:
    'Bring back every unfinished worker that is not running, or the named ones, with its conversation.',
  async run({ words, options }, system): Promise<number> {
    await refuseGateAgent(system);
    const context = openHome(system);
    for (const id of words) loadTask(context, id);
    const queue = words.length > 0 ? [...new Set(words)] : listTaskIds(context);
    const tasks: Outcome[] = [];
    showProgress(() => `resuming workers, ${queue.length} still to look at`);
    const work = async (): Promise<void> => {
      for (let id = queue.shift(); id !== undefined; id = queue.shift()) {
        const outcome = await resumeTask(system, id, words.length > 0);
        if (outcome === undefined) continue;
        tasks.push(outcome);
        if (!options.json) print(`${outcome.result} ${id}: ${oneLine(outcome.detail)}`);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    if (options.json) printJson(resumedSchema, { tasks });
    else if (tasks.length === 0) print('Every unfinished task has its worker running.');
    return tasks.some(({ result }) => result === 'failed') ? 1 : 0;
  },
});

/** Each has a context of its own, since a context takes its locks in one order. */
async function resumeTask(system: System, id: string, isNamed: boolean): Promise<Outcome | undefined> {
  const { relaunchByHand } = await import('../recovery/manual.ts');
  const { requireAgentGone } = await import('../lifecycle/relaunch/preflight.ts');
  const outcome = (result: Outcome['result'], detail: string): Outcome => ({ task: id, result, detail });
  try {
    return await changeTask(system, [id], 'relaunch', async (context, task) => {
      const agent = await lookAtAgent(context, task);
      if (agent.state === 'alive') return isNamed ? outcome('running', agent.reason) : undefined;
      if (!isNamed && !(isLocalWorker(task) && observe(context, task, agent).isUnfinished)) return undefined;
      const { to, dialog } = await relaunchByHand(context, id, { resume: true }, '', requireAgentGone);
      warnOfDialog(task, dialog);
      return to.profile.resumes
        ? outcome('resumed', 'it has its conversation')
        : outcome('relaunched', 'its conversation could not be resumed, so it starts from its brief');
    });
  } catch (error) {
    if (error instanceof Refusal) return outcome('failed', error.message);
    throw error;
  }
}
