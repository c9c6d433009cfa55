import { planUninstall } from '../../firstmate/install/install.ts';
import { defineVerb } from '../verb.ts';
import { editCheckout, INSTALL_OPTIONS } from './install.ts';

export const uninstall = defineVerb({
  name: 'uninstall',
  words: '<checkout>',
  summary: 'Give a FirstMate checkout its own scripts back, byte for byte. Its workers carry on.',
  options: INSTALL_OPTIONS,
  run: (args, system) => editCheckout(system, args, planUninstall, 'uninstalled'),
});
