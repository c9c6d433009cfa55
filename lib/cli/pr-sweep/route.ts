import { route } from '../../pr-sweep/route.ts';
import { Refusal } from '../../system/errors.ts';
import { defineSweepVerb } from './verb.ts';

export const routeVerb = defineSweepVerb({
  name: 'route',
  words: '',
  summary: 'Find the pull request, and say whether to start a sweep, resume one or stay idle.',
  options: {
    pr: { type: 'text', describe: 'The URL of the pull request, if the branch has several' },
    new: { type: 'flag', describe: "Open a new invocation with fresh limits; this is a person's decision" },
    'confirm-safe-repeat': {
      type: 'flag',
      describe: 'With --new: checks that were cut short may run once more',
    },
  },
  act(desk, { options: { pr, new: isNew, 'confirm-safe-repeat': safeRepeat } }) {
    if (safeRepeat && !isNew) throw new Refusal('bad-usage', '--confirm-safe-repeat needs --new', 'usage');
    return route(desk, pr, { isNew, safeRepeat });
  },
});
