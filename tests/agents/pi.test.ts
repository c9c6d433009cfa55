import { rmSync } from 'node:fs';
import { testDialog } from './common.ts';
import { testExtension } from './extension.ts';

testExtension('pi');
testDialog('pi', /No API key found/, (crew) => rmSync(`${crew.env.HOME}/.pi`, { recursive: true }));
