import { ROWS } from '../../agents/table.ts';
import { describeFailure } from '../../system/programs.ts';
import type { System } from '../../system/system.ts';
import type { Finding } from './finding.schema.ts';
import { ok, problem, warning } from './finding.ts';

const REQUIRED = [
  { name: 'git', flag: '--version', least: '2.31' },
  { name: 'tmux', flag: '-V', least: '3.2' },
];
const OPTIONAL = ['gh', 'ssh', 'treehouse', 'no-mistakes'];
const LEAST_NODE = '20.19';

/** Agents are looked for, and never started. */
export async function examineTools(system: System): Promise<Finding[]> {
  const required = REQUIRED.map(async ({ name, flag, least }) => {
    const outcome = await system.programs.run(name, [flag], { timeoutMs: 10_000 });
    return outcome.exitCode === 0
      ? judgeVersion(name, outcome.stdout.replace(name, '').replace('version', '').trim(), least)
      : problem(name, describeFailure(name, outcome), `install ${name} ${least} or later`);
  });
  const executables = Object.values(ROWS).map(({ executable }) => executable);
  const [agents, optional] = await Promise.all([findAll(system, executables), findAll(system, OPTIONAL)]);
  return [
    judgeVersion('node', process.versions.node, LEAST_NODE),
    ...(await Promise.all(required)),
    agents.length > 0
      ? ok('agents', agents.join(', '))
      : warning('agents', 'no known agent is on PATH', `install one of ${executables.join(', ')}`),
    ok(
      'optional',
      OPTIONAL.map((name) => `${name} ${optional.includes(name) ? 'found' : 'absent'}`).join(', '),
    ),
  ];
}

/** A build from source may have no number, and is taken to be new. */
function judgeVersion(name: string, text: string, least: string): Finding {
  const version = /\d+\.\d+/.exec(text)?.[0] ?? least;
  return version.localeCompare(least, 'en', { numeric: true }) >= 0
    ? ok(name, text)
    : problem(name, `${text} is too old`, `install ${name} ${least} or later`);
}

async function findAll({ env, programs }: System, names: readonly string[]): Promise<string[]> {
  const paths = await Promise.all(names.map((name) => programs.find(name, env.PATH ?? '')));
  return names.filter((_name, index) => paths[index] !== undefined);
}
