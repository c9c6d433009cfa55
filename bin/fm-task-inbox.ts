import { INBOX } from '../lib/cli/inbox.ts';
import { main } from '../lib/cli/main.ts';

main(INBOX);
