import { runStandIn } from '../lib/demo/stand-in.ts';

runStandIn(process.argv.slice(2));
