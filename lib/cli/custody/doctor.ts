import { diagnosisSchema } from '../../views/views.schema.ts';
import { printJson } from '../output.ts';
import { defineVerb, EXIT_CODES } from '../verb.ts';
import { printPage } from './page.ts';

export const doctor = defineVerb({
  name: 'doctor',
  words: '',
  summary: 'Check the tools and the home, and give the fix for each fault. Exit 4 if there is a problem.',
  options: {},
  async run({ options }, system): Promise<number> {
    const { examineAll, renderFindings } = await import('../../views/doctor.ts');
    const findings = await examineAll(system);
    if (options.json) printJson(diagnosisSchema, { findings });
    else printPage(system, (page) => renderFindings(findings, page));
    return findings.some(({ level }) => level === 'problem') ? EXIT_CODES.person : 0;
  },
});
