import { rmSync } from 'node:fs';
import { testDialog } from './common.ts';
import { testExtension, testHungHandler } from './extension.ts';

testExtension('pi');
testHungHandler('pi', 'agent_end');
testHungHandler('pi', 'message_end');
testDialog('pi', /No API key found/, (crew) => rmSync(`${crew.env.HOME}/.pi`, { recursive: true }));
