import type { TArray, TString } from '@sinclair/typebox';
import { defineSchema, Exact, type Static, Type } from '../custody/schema-source.ts';

const Words = (description: string): TArray<TString> => Type.Array(Type.String(), { description });
const Pattern = (description: string): TString =>
  Type.String({ description: `A regular expression. ${description}` });
const Version = (description: string): TString =>
  Type.String({ pattern: '^\\d+\\.\\d+\\.\\d+$', description });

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

const TypedPrompt = Exact(
  {
    ready: Type.Optional(
      Pattern('Matches a line that is shown once it takes input, if its box does not prove that.'),
    ),
    taken: Type.Optional(
      Pattern('Matches a line that shows that it has read a prompt, should no signal say so.'),
    ),
    effort: Type.Optional(
      Exact(
        { command: Type.String({ pattern: '^[ -~]+$' }), answer: Type.String() },
        'Typed first when an effort is chosen, and the text that confirms it; {effort} stands for it.',
      ),
    ),
  },
  'For an agent that takes no prompt on its command line: a line that names the brief is typed once it is up.',
);

const Harness = Exact(
  {
    version: Type.Literal(1),
    executable: Type.String({ minLength: 1, description: 'A name on PATH, or an absolute path.' }),
    elsewhere: Type.Optional(
      Words(
        "Other names and places to try; ~/ is the user's home. Another name must be a link to the program.",
      ),
    ),
    releases: Type.Optional(
      Exact({
        packages: Words('The npm packages that it comes in.'),
        oldest: Version('An older release is refused.'),
        versionFlag: Type.Optional(
          Type.String({
            description: 'Makes it print its version, for a release that no package or folder names.',
          }),
        ),
        later: Type.Optional(
          Exact(
            {
              since: Version('The first release that takes them.'),
              args: Words('An option and its values.'),
            },
            'Arguments that only later releases take. One whose version cannot be told is asked with --help.',
          ),
        ),
      }),
    ),
    args: Type.Optional(Words('Always passed, first. In any argument, {worktree} and {brief} are paths.')),
    modelArgs: Type.Optional(
      Words('Passed when a model is chosen; {model} stands for it, and {-effort} for a dash and any effort.'),
    ),
    defaultModel: Type.Optional(Type.String({ minLength: 1 })),
    effortArgs: Type.Optional(Words('Passed when an effort is chosen; {effort} stands for it.')),
    efforts: Type.Optional(Words('The efforts that it knows, if not all. Another is left out.')),
    effortNames: Type.Optional(
      Type.Record(Type.String(), Type.String(), {
        description: 'Its own word for an effort, where that differs.',
      }),
    ),
    briefByPath: Type.Optional(
      Type.Boolean({ description: 'Has no effect: every prompt names the brief instead of holding it.' }),
    ),
    promptArgs: Type.Optional(
      Words(
        'Passed last; {prompt} stands for the text that points to the brief. The default is ["{prompt}"].',
      ),
    ),
    resumeArgs: Type.Optional(
      Words('Passed before the prompt to resume a conversation: {session} is its id, and {log} its file.'),
    ),
    resumeDropsPrompt: Type.Optional(
      Type.Boolean({ description: 'With those it takes no prompt, so that is typed.' }),
    ),
    typedPrompt: Type.Optional(TypedPrompt),
    env: Type.Optional(
      Type.Record(Type.String({ pattern: '^[A-Za-z_]\\w*$' }), Type.String(), {
        additionalProperties: false,
        description: 'An empty value removes the variable.',
      }),
    ),
    inherit: Type.Optional(
      Type.Array(Type.String({ pattern: '^[A-Za-z_]\\w*$' }), {
        description:
          "Variables that choose the agent's settings or account. A relative directory is made absolute.",
      }),
    ),
    signals: Type.String({
      description: 'How its turns are learnt: `command`, `none`, or the `signals` of one of our own rows.',
    }),
    firstTurnSeconds: Type.Optional(
      Type.Number({
        minimum: 0,
        maximum: 600,
        description:
          'For an agent that draws its input box before it is ready: how long a launch waits for a turn.',
      }),
    ),
    processName: Pattern("Matches the name of the agent's process."),
    interruptKeys: Words('Names of keys, such as Escape or C-c. With none, it cannot be interrupted.'),
    clearKey: Type.Optional(
      Type.String({
        description: 'Empties the input box, for an agent that puts a cancelled prompt back there.',
      }),
    ),
    interruptEndsIdle: Type.Optional(
      Type.Boolean({ description: 'Outside a turn those keys end it, so they need a match of `working`.' }),
    ),
    exitCommand: Type.Optional(
      Type.String({ pattern: '^[ -~]+$', description: 'Without one it is signalled.' }),
    ),
    composer: Type.Optional(Composer),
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
