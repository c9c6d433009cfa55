import type { TArray, TString } from '@sinclair/typebox';
import { defineSchema, Exact, OneOf, type Static, Type } from '../custody/schema-source.ts';

const Words = (description: string): TArray<TString> => Type.Array(Type.String(), { description });
const Pattern = (description: string): TString =>
  Type.String({ description: `A regular expression. ${description}` });

const Composer = Exact(
  {
    above: Type.Optional(Pattern('Matches the line above the input box.')),
    prompt: Type.Optional(Pattern("Matches the start of the box's first line, before any text.")),
    below: Type.Optional(Pattern('Matches the line below the box. Without it the box ends at a blank line.')),
    frame: Type.Optional(Pattern("Matches whatever else in the box is the agent's own drawing.")),
    narrow: Type.Optional(Type.Boolean({ description: 'The box is only as wide as the match of `below`.' })),
    placeholder: Type.Optional(Pattern('Matches a hint that the agent shows in an empty box.')),
  },
  'How to find the input box on the screen. Nothing is typed unless it is found.',
);
export type Composer = Static<typeof Composer>;

const Harness = Exact(
  {
    version: Type.Literal(1),
    executable: Type.String({ minLength: 1, description: 'A name on PATH, or an absolute path.' }),
    releases: Type.Optional(
      Exact({
        packages: Words('The npm packages that it comes in.'),
        oldest: Type.String({ pattern: '^\\d+\\.\\d+\\.\\d+$', description: 'An older release is refused.' }),
      }),
    ),
    args: Type.Optional(Words('Always passed, first.')),
    modelArgs: Type.Optional(Words('Passed when a model is chosen; {model} stands for it.')),
    effortArgs: Type.Optional(Words('Passed when an effort is chosen; {effort} stands for it.')),
    efforts: Type.Optional(Words('The efforts that it knows, if not all. Another is left out.')),
    briefByPath: Type.Optional(
      Type.Boolean({ description: 'The prompt names the brief instead of holding it.' }),
    ),
    promptArgs: Type.Optional(
      Words('Passed last; {prompt} stands for the brief. The default is ["{prompt}"].'),
    ),
    env: Type.Optional(
      Type.Record(Type.String({ pattern: '^[A-Za-z_]\\w*$' }), Type.String(), {
        additionalProperties: false,
      }),
    ),
    inherit: Type.Optional(
      Type.Array(Type.String({ pattern: '^[A-Za-z_]\\w*$' }), {
        description: "Variables passed on from fm-spawn's environment, and stored for relaunches.",
      }),
    ),
    signals: OneOf(
      'command',
      'claude-hooks',
      'codex-hooks',
      'omp-extension',
      'opencode-plugin',
      'pi-extension',
      'none',
    ),
    firstTurnSeconds: Type.Optional(
      Type.Number({
        minimum: 0,
        maximum: 600,
        description:
          'For an agent that draws its input box before it is ready: how long a launch waits for a turn.',
      }),
    ),
    processName: Pattern("Matches the name of the agent's process."),
    interruptKeys: Words('tmux key names.'),
    exitCommand: Type.String({ pattern: '^[ -~]+$' }),
    composer: Composer,
    working: Type.Optional(Pattern('Matches a line beside the input box that is shown only during a turn.')),
    dialog: Type.Optional(
      Pattern("Matches a trust, login or other dialog that takes the input box's place."),
    ),
    overlay: Type.Optional(
      Pattern('Matches a dialog or a demand to log in that leaves the input box on the screen.'),
    ),
  },
  'One agent CLI: a row of the harness table, or config/harnesses/<name>.json.',
);
export type HarnessRow = Static<typeof Harness>;
export const harnessSchema = defineSchema('harness', Harness);
