import { ack } from '../lib/cli/inbox/ack.ts';
import { list } from '../lib/cli/inbox/list.ts';
import { ring } from '../lib/cli/inbox/ring.ts';
import { send } from '../lib/cli/inbox/send.ts';
import { show } from '../lib/cli/inbox/show.ts';
import { wait } from '../lib/cli/inbox/wait.ts';
import { main } from '../lib/cli/main.ts';

main({
  name: 'fm-task-inbox',
  summary: 'Give a worker instructions that outlive it.',
  verbs: [send, list, show, ack, ring, wait],
});
