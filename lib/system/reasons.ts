// Every code with which a command refuses or a recovery explains itself. Exit statuses, dispositions, next actions
// and docs/reasons.md all come from here.

/** What kind of "no" a refusal is. */
export const EXIT_CODES = { fault: 1, usage: 2, refused: 3, 'gate-agent': 3, person: 4, lease: 6, later: 75 };
export type RefusalKind = keyof typeof EXIT_CODES;

/** Where an incident stands, with what `recover` then exits. */
export const DISPOSITIONS = {
  none: 0,
  cancelled: 0,
  completed: 0,
  verifying: 0,
  recovered: 0,
  settled: 0,
  deferred: EXIT_CODES.later,
  'retry-eligible': EXIT_CODES.later,
  escalated: EXIT_CODES.person,
};
export type Disposition = keyof typeof DISPOSITIONS;

export interface Row {
  readonly means: string;
  readonly remedy?: string;
  /** When a command refuses for it. `refused` unless given. */
  readonly exit?: RefusalKind;
  /** When a recovery meets it. `escalated` unless given. */
  readonly disposition?: Disposition;
  /** What an escalation asks for: to remove an obstacle that any relaunch would meet, or to answer the worker. */
  readonly ask?: 'remove' | 'answer';
}

// biome-ignore format: one row to a line
const RECOVERY = {
  'nothing-pending': { disposition: 'none', means: 'No instruction waits.' },
  'within-grace': { disposition: 'none', means: 'The instruction has not waited long enough.' },
  'ladder-unspent': { disposition: 'none', means: "Too few of the watcher's doorbells have gone unanswered." },
  'recovery-due': { disposition: 'none', means: 'The next pass opens an incident.' },
  'would-relaunch': { disposition: 'none', means: '`--dry-run` found that every check passes.' },
  'worker-busy': { disposition: 'none', exit: 'later', means: 'The worker may be in a turn.', remedy: 'Wait.' },
  'declared-wait': { disposition: 'cancelled', means: "The worker's last status is `captain-held`, or a `paused` that no ignored instruction came after." },
  'worker-exited': { disposition: 'cancelled', means: 'A person ended it, as with `fm-control exit`.', remedy: '`relaunch` starts another.' },
  'recovery-off': { disposition: 'cancelled', means: '`config/auto-recovery` is `off`.' },
  'record-handled': { disposition: 'cancelled', means: 'The instruction has been handled.' },
  'turn-started': { disposition: 'cancelled', means: 'The worker came back.' },
  'worker-active': { disposition: 'cancelled', means: 'Its screen changes by itself, or it has a compaction, a subagent or a job running.' },
  'gate-inputs-changed': { disposition: 'cancelled', means: 'Its status or evidence changed between the decision and the stop.' },
  'worker-replaced': { disposition: 'cancelled', means: 'Someone else relaunched or ended it, or removed the instruction.' },
  superseded: { disposition: 'cancelled', means: '`relaunch` or `exit` took over from an interrupted relaunch.' },
  'completion-passed': { disposition: 'completed', means: "FirstMate's gate says that the task is done.", remedy: 'Deliver the work as usual.' },
  'awaiting-record': { disposition: 'verifying', means: 'The successor has yet to handle the instruction.' },
  'awaiting-effect': { disposition: 'verifying', means: 'It has handled the instruction, whose effect has yet to show.' },
  'effect-seen': { disposition: 'recovered', means: 'It has handled the instruction, and the effect shows.' },
  'no-effect-seen': { disposition: 'settled', means: 'It has handled the instruction, and no effect showed in time.', remedy: 'Check that it was carried out.' },
  'successor-gave-up': { disposition: 'settled', means: 'It filed the instruction, and wrote `failed:` or `blocked:`.', remedy: 'Read that line.' },
  'handled-before-launch': { disposition: 'settled', means: 'The old worker filed the instruction as it was stopped.', remedy: 'Check that it was carried out.' },
  'task-reported': { disposition: 'cancelled', means: 'The worker has given its last word after all.' },
  'awaiting-progress': { disposition: 'verifying', means: 'No instruction waits, and the successor has yet to change the work.' },
  'work-resumed': { disposition: 'recovered', means: 'It has called its model, and changed the work.' },
  'successor-finished': { disposition: 'completed', means: 'It found nothing left to change, and wrote `done:`.' },
  'hook-running': { disposition: 'deferred', means: "One of the worker's hooks may be reporting a turn.", remedy: 'If it hangs, end the pid that is named.' },
  'task-locked': { disposition: 'deferred', means: 'Another command is working on the task. A suspended one keeps its lock.', remedy: 'Wait, or resume or end it.' },
  'relaunch-open': { disposition: 'deferred', means: 'A relaunch is under way, or was interrupted.', remedy: '`recover` finishes it.' },
  'successor-died': { disposition: 'retry-eligible', exit: 'fault', means: 'The new worker ended.' },
  'successor-wedged': { disposition: 'retry-eligible', means: 'The new worker calls no model either.' },
  'record-unhandled': { disposition: 'retry-eligible', means: 'It did not handle the instruction in time.' },
  'budget-exhausted': { means: 'Both attempts are spent. The last worker is left as it is.', remedy: 'Read the report, then `relaunch`.' },
  'ledger-damaged': { means: '`ledger.json` cannot be read, so it counts as spent.', remedy: 'Restore it, or `relaunch`.' },
  'journal-lost': { means: "A relaunch's journal cannot be read.", remedy: 'Move it and `reservation.json` away. Send CONT to a worker that it left frozen.' },
  'observe-only': { means: '`config/auto-recovery` is `observe`, and it would have relaunched.', remedy: '`relaunch`, or write `on`.' },
  'no-turn-signal': { means: 'The worker answers no doorbell, but nothing says that it is out of a turn.', remedy: 'Look at its window, then `relaunch`.' },
  'successor-in-dialog': { ask: 'answer', means: 'The successor waits for an answer.', remedy: 'Answer it in its window.' },
  'successor-ignores-record': { means: 'The successor takes turns, but leaves the instruction.', remedy: 'Reword it, or `relaunch`.' },
  'interrupt-ignored': { means: 'A hung worker takes no interrupt, but its screen moves, as when it sleeps on a `Retry-After`.', remedy: 'Look at its window, then wait or `relaunch`.' },
  'crew-failing': { means: 'Three successors in a row failed to start, so no more attempts are spent.', remedy: 'Mend the common cause, then `fm-custody resume`, or `relaunch` any one task.' },
  'completion-unknown': { means: '`fm-crew-state.sh` failed, or cannot see a worker that wrote `done:`.', remedy: 'Run the script, or review that work.' },
  'gate-failed': { exit: 'fault', means: "One of FirstMate's gate scripts failed.", remedy: 'Run it to see why.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const ALERTS = {
  'worker-wedged': { means: 'It calls no model for an instruction.' },
  'worker-crashed': { means: 'Its agent ended by a fault, or with an instruction waiting.' },
  'machine-rebooted': { means: 'The machine was restarted under it.' },
  'provider-error': { means: 'Its turn ended in a limit, an outage or another error.' },
  'signed-out': { means: "The provider does not accept the agent's login.", remedy: 'Log in. The worker is prompted again by itself.' },
  'context-full': { means: 'Its conversation is too long for the model.' },
  'worker-quiet': { means: 'Its turn ended with the task unfinished.', remedy: 'Read what it last said, and send an instruction.' },
  'worker-hung': { means: 'Nothing moves in its turn.' },
  'worker-frozen': { means: 'It takes no interrupt either.' },
  'worker-asks': { means: 'It asks a question, in its status log or on its screen.', remedy: 'Answer it.' },
  'worker-failed': { means: 'It wrote `failed:`.' },
  'worker-paused': { means: 'It has been `paused:` for long.' },
  'worker-gone': { means: 'Its agent has ended, and nothing will start another.', remedy: '`relaunch`.' },
  'instruction-ignored': { means: 'It takes turns and leaves an instruction, or cannot be rung.' },
  'box-occupied': { means: "A prompt is due, and the agent's input box is not free.", remedy: 'Send or clear what is there.' },
  'work-untidy': { means: 'It says `done:` with uncommitted work or an empty branch.' },
  'follow-stopped': { means: 'Following cannot keep the branch deliverable without a person.', remedy: 'Do what is named. An instruction of yours starts the count again.' },
  'tool-stopped': { means: 'Its base sync or sweep has stopped.' },
  'task-done': { means: 'It says `done:`.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const WORKERS = {
  'agent-unknown': { ask: 'remove', means: 'It cannot be told whether the agent runs.', remedy: 'Mend what the message names.' },
  'agent-present': { means: 'The agent is still there.', remedy: '`fm-control <id> exit`.' },
  'agent-ended': { exit: 'fault', means: 'The agent ended when it was interrupted.', remedy: '`relaunch`.' },
  'not-interruptible': { means: 'No key would reach a turn of the agent.' },
  'record-resolved': { means: 'The instruction that a relaunch was asked for no longer waits.' },
  'note-missing': { exit: 'usage', means: 'A relaunch needs a note for the successor.' },
  'unsupported-task': { means: 'It is no ship or scout whose processes we can see.', remedy: "Use FirstMate's own scripts." },
  'unsupported-backend': { means: 'We cannot start a worker in that kind of terminal.' },
  'foreign-writer': { ask: 'remove', means: "A process that is not provably the worker's may be writing in the worktree. It is never signalled.", remedy: 'End the pid that is named, or let it finish.' },
  'writer-survived': { ask: 'remove', means: 'A process of the worker outlived KILL, or may not be signalled.', remedy: 'End the pid that is named.' },
  'freeze-failed': { means: "The worker's processes would not hold still for ten seconds.", remedy: '`relaunch`.' },
  'worktree-changed': { means: 'The work changed between the stop and the launch.', remedy: 'Find out what writes there.' },
  'inbox-changed': { means: 'An instruction changed between the stop and the launch.' },
  'spawn-failed': { exit: 'fault', means: 'A spawn failed, and was taken back.' },
  'tmux-failed': { exit: 'fault', means: 'tmux failed, or did not answer in time.' },
  'window-missing': { means: 'The task has no window to show.' },
  'herdr-failed': { exit: 'fault', means: 'herdr does not run, failed, or did not answer in time.', remedy: 'Start herdr.' },
  'window-exists': { means: "A window already has the task's name." },
  'window-occupied': { means: "An agent is in the task's pane, or may be.", remedy: 'Look at it, or close it.' },
  'launch-failed': { exit: 'fault', means: "The shell's start-up files did not finish, or the new pane ran nothing.", remedy: 'Look at the window, and start your shell by hand.' },
  'secret-lost': { ask: 'remove', means: 'A secret that the worker was spawned with cannot be found again.', remedy: 'Relaunch from a shell that has it, or with `--new-environment`.' },
  'host-refused': { means: "FirstMate's own relaunch refused, or is certain to.", remedy: 'Act on its words, then relaunch.' },
  'captain-held': { ask: 'remove', means: 'The captain holds the task, or that could not be asked.', remedy: 'Answer the hold.' },
  'setting-unsupported': { ask: 'remove', means: "A file in `config/` restricts workers, and our launch would ignore it.", remedy: "Use a FirstMate whose own scripts apply it, or remove the file." },
  'no-harness': { exit: 'usage', means: 'No agent was named, and the home has no default.' },
  'unknown-harness': { means: 'No agent has that name.' },
  'harness-missing': { ask: 'remove', means: "The agent's program is not on PATH.", remedy: 'Install it, or give `--harness`.' },
  'harness-unsupported': { means: 'This release or set-up of the agent cannot be supervised.' },
  'bad-model': { exit: 'usage', means: 'The agent does not take that model or effort.' },
  'project-extensions': { means: 'The project holds code that the agent would run as it starts.' },
  'brief-missing': { ask: 'remove', means: 'The task has no brief.', remedy: 'Write `data/<id>/brief.md`.' },
  'brief-empty': { ask: 'remove', exit: 'usage', means: 'Its brief is empty.' },
  'brief-too-large': { ask: 'remove', means: 'Its brief is over the limit.' },
  'brief-undelivered': { ask: 'remove', exit: 'fault', means: 'The brief has to be typed, and it began no turn.', remedy: 'Look at the window, then `relaunch`.' },
  'task-exists': { means: 'A task has that id.' },
  'too-many-tasks': { means: 'The home is at its limit of tasks.', remedy: 'Retire some.' },
  'bad-project': { means: 'The project is no git working tree.' },
  'project-empty': { means: 'The project has no commit.' },
  'project-missing': { means: 'The project is gone.', remedy: 'Restore it.' },
  'no-default-branch': { means: "The project's default branch cannot be found." },
  'setup-failed': { exit: 'fault', means: 'A submodule, an included file or the set-up command failed, and the spawn was taken back.', remedy: 'Mend what is named, and spawn again.' },
  'worktree-exists': { means: "The task's worktree or branch is there already." },
  'instruction-pending': { means: '`retire` found an instruction waiting.' },
  'work-uncommitted': { means: '`retire` found work that is in no commit.' },
  'worktree-unreadable': { means: '`retire` could not open the worktree, so its work is unknown.' },
  'work-unlanded': { means: '`retire` found a commit that the project lacks.' },
  'slot-occupied': { means: '`retire` found a process in the worktree.' },
  'empty-instruction': { exit: 'usage', means: 'The instruction has no text.' },
  'bad-delivery-id': { exit: 'usage', means: '`--delivery-id` is malformed.' },
  'bad-expectation': { exit: 'usage', means: '`--expect` is malformed.' },
  'bad-sequence': { exit: 'usage', means: 'That is no number of an instruction.' },
  'unknown-record': { means: 'The inbox has no such instruction.' },
  'record-exists': { exit: 'later', means: 'Another sender took the number.' },
  'inbox-full': { means: 'The inbox is at its limit.' },
  'ring-skipped': { exit: 'later', means: 'The doorbell could not be rung.' },
  'still-pending': { exit: 'later', means: '`wait` ran out of time.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const CUSTODY = {
  'gate-agent': { exit: 'gate-agent', means: '`NO_MISTAKES_GATE` is set, or the current directory belongs to a no-mistakes gate.', remedy: "Run it from the supervisor's session." },
  'caller-is-worker': { means: 'A worker ran the command.', remedy: 'Run it from outside the task.' },
  'not-operator': { means: "Only the home's operator may do that." },
  'not-main-actor': { means: '`FM_SUPERVISION_ACTOR` is not `main`.', remedy: "Run it from the supervisor's session." },
  'bad-actor': { exit: 'lease', means: '`FM_SUPERVISION_ACTOR` is no known actor.' },
  'branch-actor': { exit: 'lease', means: 'The supervision branch may not do that.' },
  'home-held': { means: 'Another live process holds the home.', remedy: 'Run it from that session, or grant with `fm-custody service`. If the pid has been reused, remove `state/.lock`.' },
  'home-lock-unreadable': { exit: 'lease', means: '`state/.lock` holds no pid.', remedy: 'Remove it if no supervisor is running.' },
  'task-leased': { disposition: 'deferred', exit: 'lease', means: 'The other actor has leased the task.', remedy: 'That actor runs `fm-lease.sh release <id>`.' },
  'lease-unreadable': { means: 'The lease file is malformed.', remedy: 'Remove it.' },
  'authority-unknown': { means: 'A file or the process table could not be read.', remedy: 'Mend what the message names.' },
  'custody-held': { disposition: 'deferred', ask: 'remove', exit: 'later', means: 'A hold, a base sync or a sweep is at work on the task.', remedy: 'Wait, or end the pid that is named.' },
  'custody-busy': { exit: 'later', means: 'The wait for custody was in vain.', remedy: 'Try again. `recover` finishes an interrupted relaunch.' },
  'driver-alive': { means: 'A command of a killed run is still running.', remedy: 'Wait for the pid that is named, or end it.' },
  'not-a-worktree': { exit: 'usage', means: 'The directory is in no git worktree.' },
  'worktree-missing': { ask: 'remove', means: 'The worktree is gone.', remedy: 'Restore it, or correct `state/<id>.meta`.' },
  'worktree-invalid': { ask: 'remove', means: 'It is no top level, or git cannot read it.', remedy: 'Mend it, or correct `state/<id>.meta`.' },
  'worktree-foreign': { ask: 'remove', means: "It is another project's.", remedy: 'Correct `state/<id>.meta`.' },
  'worktree-unheld': { means: 'Nothing holds it for the task.', remedy: '`git worktree lock --reason fm-<id> <path>`; in a pool, `relaunch`.' },
  'worktree-shared': { ask: 'remove', means: 'Another task names the same worktree.', remedy: 'Tear down the finished task, or correct its record.' },
  'worktree-claims-unknown': { ask: 'remove', means: "Another task's record cannot be read.", remedy: 'Mend or remove that record.' },
  'worktree-destroying': { ask: 'remove', means: 'treehouse is removing the slot.', remedy: '`treehouse status`.' },
  'slot-released': { means: "The task's `treehouse get` has ended, so another task may have had the slot.", remedy: "If treehouse asks whether to clean it, answer `n`. If the work is still there, open the task's window in the slot, then `relaunch`." },
  'foreign-lease': { ask: 'remove', means: 'Its lease, hold, lock or `.fm-slot-owner` names someone else.', remedy: '`treehouse status` or `git worktree list --verbose` says whose it is.' },
  'lease-changed': { means: 'The slot was returned and leased again.', remedy: 'Check that the work is there, then `relaunch`.' },
  'pool-unreadable': { means: "The pool's state or the slot's claim is damaged.", remedy: '`treehouse status`, or mend the file that is named.' },
  'pool-full': { exit: 'later', means: 'treehouse has no free slot.' },
  'bad-slot': { means: 'treehouse leased a slot that is not fit for a new task.' },
  'treehouse-missing': { means: 'treehouse is not on PATH.' },
  'treehouse-too-old': { means: 'This treehouse has no leases.' },
  'pipeline-active': { means: 'A no-mistakes run is pending, running, parked at a gate or watching CI.', remedy: 'Answer or finish it: `no-mistakes axi status`.' },
  'pipeline-stranded': { means: 'An ended run holds commits that it never pushed.', remedy: '`no-mistakes axi sync --recover`.' },
  'pipeline-detached': { means: 'HEAD is detached, as in a rebase. A scout that never pushed is exempt.', remedy: 'Look with `no-mistakes runs`, then `relaunch`.' },
  'pipeline-unclear': { means: 'The remote is offline or has moved, the state is unfamiliar, or the answer is for another branch.', remedy: '`no-mistakes axi sync --check` says why.' },
  'pipeline-failed': { means: 'no-mistakes is missing, failed, timed out or printed something else.', remedy: 'Run the command that is named.' },
  'gate-missing': { means: "The no-mistakes remote leads nowhere, or the task's mode needs one.", remedy: '`no-mistakes init` in the project.' },
  'gate-hook-missing': { means: 'Our hook is not installed, or the gate does not run it.', remedy: '`fm-custody gate-hook install <project>`, or write `detect` to `config/recovery-reservation`.' },
  'gate-hook-unsupported': { means: 'The gate runs no second hook.', remedy: 'Update no-mistakes, then `no-mistakes init`.' },
  'gate-hook-conflict': { means: 'The gate has two hooks of yours.', remedy: 'Merge them into the first.' },
  'branch-rerunnable': { means: 'The gate has the branch, so a run can start with no push.', remedy: '`relaunch`, or `detect`.' },
  'branch-changed': { means: 'The worktree moved to another branch after the reservation.', remedy: '`recover`.' },
  'push-under-way': { disposition: 'deferred', exit: 'later', means: 'An earlier push to the gate has not ended.', remedy: 'Try again.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const BASE_SYNC = {
  unclean: { means: 'The worktree has changes. Edits of an interrupted fixer are kept for you.', remedy: 'Commit or remove what is named.' },
  'no-branch': { means: 'HEAD is detached.' },
  'branch-is-base': { means: 'The branch is the base itself.' },
  'no-base': { exit: 'usage', means: 'The base cannot be found.', remedy: 'Give `--base`.' },
  'no-run': { means: 'The branch has no run.' },
  'other-branch': { means: 'The run is for another branch.', remedy: 'Switch back, or `run --new`.' },
  'other-task': { means: 'The run is for another task.', remedy: '`run --new`.' },
  'other-head': { means: 'The command names another HEAD.' },
  'not-latest': { means: 'The command names an earlier run or stop.' },
  'not-the-owner': { means: "Only the branch's owner may grant that." },
  'request-reused': { means: 'The request id was used for something else.' },
  'run-unfinished': { means: 'An earlier run has an operation open.' },
  'wrong-state': { means: 'The run is not at a stop that this verb is for.' },
  'bad-instruction': { exit: 'usage', means: "The owner's instruction is empty or too long." },
  'other-base': { means: "The pull request is into another base than the branch follows.", remedy: 'Change its base, or give `--base`.' },
  'unclear-base': { means: 'The branch stands on commits of another branch than its presumed base.', remedy: 'Give `--base` once.' },
  'unrelated-history': { means: 'The branch shares no commit with the base.', remedy: 'Deepen a shallow clone, or name another `--base`.' },
  'ignored-file': { means: 'The base adds a path where you have an ignored file.', remedy: 'Move yours away.' },
  'submodule-moved': { means: 'The rebase is done, and moved a submodule.', remedy: '`git submodule update --recursive`.' },
  'head-moved': { means: 'Something committed meanwhile.', remedy: 'Run again.' },
  'old-git': { exit: 'usage', means: 'git is older than 2.38.' },
  'bad-import': { exit: 'usage', means: 'The file is no record that can be imported.' },
  'import-refused': { means: 'The record does not fit this branch.' },
  exit_75: { exit: 'later', means: 'A check or the fixer exited 75. That round of the fixer is not counted.' },
  network: { exit: 'later', means: 'The fetch failed.' },
  no_space: { exit: 'later', means: 'The disk is full, or a quota is reached.' },
  lock_timeout: { exit: 'later', means: "The repository's lock, or one of git's, stayed for 30 s.", remedy: 'Remove a `.lock` file that a killed git left.' },
  unrecorded: { exit: 'later', means: 'A command was killed by a signal that we did not send, or exited 129, 130, 137 or 143.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const SWEEP = {
  'no-pull-request': { means: 'The branch has no open pull request.' },
  'many-pull-requests': { means: 'It has several.', remedy: 'Give `--pr`.' },
  'wrong-pull-request': { means: "The pull request is not this branch's." },
  'bad-pull-request-url': { exit: 'usage', means: '`--pr` is no address of a pull request.' },
  'not-eligible': { means: 'The pull request cannot be swept as it is.' },
  'no-destination': { means: "No remote leads to the pull request's branch." },
  'no-sweep': { means: 'No sweep is open.' },
  'sweep-open': { means: 'A sweep is open already.' },
  'no-invocation': { means: '`route` has not been run.' },
  'bad-ticket': { means: 'The ticket is unknown or used.' },
  'stale-guard': { means: 'The sweep has moved on since that command was printed.' },
  'wrong-phase': { means: 'The sweep is not at that step.' },
  'attempt-open': { means: 'An interrupted step has to be settled first.', remedy: '`resume`.' },
  'already-imported': { means: 'That record has been imported.' },
  'unknown-item': { exit: 'usage', means: 'The feedback has no such item.' },
  'bad-plan': { exit: 'usage', means: 'The plan is malformed or incomplete.' },
  'bad-checks': { exit: 'usage', means: 'The list of checks is malformed.' },
  'checks-frozen': { means: 'The checks of a validation cannot be changed.' },
  'checks-saved': { means: 'Other checks are saved for this sweep.' },
  'worktree-unclean': { means: 'The worktree has changes.' },
  'unowned-changes': { means: 'Some changes are outside the plan.' },
  'unowned-commits': { means: 'Some commits are outside the plan.', remedy: '`adopt` them, once reviewed.' },
  'scope-pending': { means: 'Commits outside the plan wait to be adopted.' },
  'no-pending-scope': { means: 'There is nothing to adopt.' },
  'scope-changed': { means: 'What was to be adopted has changed.' },
  'scope-mismatch': { means: 'The paths are not those of the commits.' },
  'nothing-fixed': { means: 'The plan says that something is fixed, and no commit changes anything.', remedy: 'Commit the fix, or `block` the item.' },
  'nothing-to-commit': { means: 'No owned path has changed.' },
  'commit-failed': { means: 'git or a hook refused the commit.' },
  'commit-differs': { exit: 'person', means: 'A hook changed what was committed.', remedy: 'To keep that, `git reset --soft` to the parent that is named, resume and commit.' },
  'git-locked': { exit: 'later', means: "One of git's locks is held." },
  'not-validated': { means: 'HEAD has not passed `validate`.' },
  'check-failed': { exit: 'person', means: 'A check is red.', remedy: 'Commit a fix and validate again. For the same commit, `route --new`.' },
  'check-unknown': { exit: 'person', means: 'A check was cut short.', remedy: 'If it is safe to repeat: `route --new --confirm-safe-repeat`.' },
  'repairs-spent': { exit: 'person', means: 'The checks have failed too often.', remedy: '`route --new`, if more work is wanted.' },
  'publications-spent': { exit: 'person', means: 'The branch has been pushed too often.', remedy: '`route --new`, if more work is wanted.' },
  'no-progress': { exit: 'person', means: 'Another sweep would repeat the last.', remedy: '`route --new`, if more work is wanted.' },
  'history-diverged': { means: 'HEAD does not follow on from the pull request.' },
  'base-moved': { means: "The pull request's base has moved." },
  'remote-moved': { means: 'Its branch is not as the sweep left it.', remedy: '`begin`. If the sweep had not pushed yet, `abandon`.' },
  'authority-changed': { exit: 'person', means: 'The pull request is not as the sweep left it.', remedy: 'Put it back, or `abandon`.' },
  'head-lags': { exit: 'later', means: 'GitHub does not show the push yet.' },
  'push-failed': { means: 'The remote refused the push.' },
  'push-unknown': { exit: 'person', means: 'The push may or may not have arrived.', remedy: '`resume` looks.' },
  'write-unknown': { exit: 'person', means: 'A write to GitHub may or may not have arrived.', remedy: '`resume` looks.' },
  'reply-unknown': { exit: 'person', means: 'A reply may or may not have been posted.', remedy: 'Answer the thread on GitHub if need be, resolve it there, and resume.' },
  'review-pending': { exit: 'person', means: "gh's login has a pending review, where nobody could read a reply.", remedy: 'Submit or discard it on GitHub.' },
  'replies-too-large': { means: 'The replies would pass the limit on feedback.' },
  'feedback-too-large': { exit: 'person', means: 'The pull request has more than 1,000 items.', remedy: 'Answer it on GitHub. `abandon` ends an open sweep.' },
  'feedback-changed': { means: 'The feedback has changed since it was frozen.', remedy: '`refresh`.' },
  'feedback-inconsistent': { exit: 'later', means: 'The feedback changed while it was read.' },
  'threads-owed': { means: 'Some threads have yet to be answered.', remedy: '`resolve`.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const FIRSTMATE = {
  'firstmate-home': { means: "That is left to FirstMate's own script." },
  'not-a-checkout': { exit: 'usage', means: 'The directory is no FirstMate checkout.' },
  'cannot-install': { means: 'The checkout is not as `install` needs it.' },
  'unknown-config': { means: 'Their scripts read a file in `config/` that ours would ignore.', remedy: 'Install without `--replace`.' },
  'shims-missing': { means: 'We are not installed in the checkout.', remedy: '`fm-custody install`.' },
  'shims-outdated': { means: 'Its scripts lead to another copy of this package.', remedy: '`fm-custody install`.' },
  'git-busy': { exit: 'later', means: "git holds one of the checkout's files." },
  'brief-unfilled': { means: 'The brief still has a placeholder.' },
  'duplicate-brief': { means: 'Another task has the same brief.' },
  'bad-criteria': { means: "The brief's acceptance criteria are malformed." },
  'delivery-mismatch': { means: 'The brief names another mode of delivery.' },
  'backlog-refused': { means: 'The backlog does not allow the task to start.' },
  'backlog-failed': { means: 'The backlog could not be read or changed.' },
  'teardown-open': { means: 'The task is being torn down.' },
  'raw-command-refused': { means: "The checkout's rules do not allow that raw command." },
  'unsafe-tasktmp': { means: "The task's temporary directory is not private." },
  'check-migration-blocked': { exit: 'fault', means: 'Its checks could not be migrated.' },
  'downtime-unrecorded': { exit: 'fault', means: "The watcher's downtime could not be recorded." },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const GENERAL = {
  fault: { exit: 'fault', means: 'Something failed that has no code of its own.' },
  '<program>-failed': { exit: 'fault', means: 'That program, such as git, failed or did not answer in time.' },
  '<check>-unknown': { means: 'That check, such as `writers` for the process scan, could not be made.', remedy: 'Mend what the message names.' },
  'bad-usage': { exit: 'usage', means: 'The command line is malformed.' },
  'bad-option': { exit: 'usage', means: 'An option has a bad value, or does not apply.' },
  'bad-id': { exit: 'usage', means: 'That cannot be the id of a task.' },
  'bad-path': { exit: 'usage', means: 'That path cannot be used.' },
  'bad-host': { exit: 'usage', means: 'That cannot be the name of a host.' },
  'host-unreachable': { exit: 'later', means: 'The connection failed, or the host lacks our commands. The message says whether it is safe to repeat.' },
  'bad-assignment': { exit: 'usage', means: '`meta` was given a malformed or protected key.' },
  'bad-setting': { exit: 'usage', means: 'A variable has a bad value.' },
  'bad-config': { ask: 'remove', exit: 'usage', means: 'A setting in `config/` or in git has a bad value.', remedy: 'Correct it.' },
  'not-utf8': { exit: 'usage', means: 'The text is not UTF-8.' },
  'input-too-large': { exit: 'usage', means: 'The input is over the limit.' },
  'unreadable-input': { exit: 'usage', means: 'The input file cannot be read.' },
  'home-not-set': { exit: 'usage', means: '`FM_HOME` is not set.' },
  'home-missing': { exit: 'usage', means: 'The home does not exist.', remedy: '`fm-custody init`.' },
  'unknown-task': { means: 'The home has no such task.' },
  'record-damaged': { exit: 'person', means: 'A stored record cannot be read. It is left as it is.', remedy: 'Mend it, or move it away once nothing is at work on the task.' },
  'record-too-large': { means: 'A record would pass its limit, and was not changed.' },
  'lock-busy': { exit: 'later', means: 'Another command holds a lock.', remedy: 'Try again.' },
  'lock-not-held': { means: 'The caller does not hold the lock that it said it held.' },
  'lock-directory-missing': { exit: 'fault', means: 'The directory of a lock is gone.' },
  'watcher-running': { exit: 'later', means: 'The home has a watcher already.' },
  'watcher-stuck': { exit: 'fault', means: 'Its watcher lives, but has stopped polling.' },
  'installation-missing': { exit: 'fault', means: 'Node or this package has gone from where it was.' },
  'service-failed': { exit: 'person', means: 'The service manager refused a step.', remedy: 'Mend what it says, and run the command again.' },
  'cron-line-too-long': { means: "The line would pass cron's limit." },
  'tool-missing': { means: 'A program that is needed is not on PATH.' },
  'demo-failed': { exit: 'later', means: 'The demo did not go as it should.' },
  'remote-unreadable': { exit: 'later', means: 'A git remote could not be read.' },
  'github-no-gh': { exit: 'person', means: '`gh` is not installed.' },
  'github-unauthorized': { exit: 'person', means: '`gh` is not logged in.' },
  'github-forbidden': { exit: 'person', means: 'The login may not do that.' },
  'github-refused': { exit: 'person', means: 'GitHub turned the request away, and the message says why.' },
  'github-rate-limit': { exit: 'later', means: "GitHub's rate limit is reached. The message says until when." },
  'github-unavailable': { exit: 'later', means: 'No whole answer came from GitHub.' },
  'github-failed': { exit: 'later', means: 'GitHub answered with an error.' },
  'github-not-found': { means: 'GitHub knows no such thing.' },
  'github-outcome-unknown': { exit: 'person', means: 'A write may or may not have arrived.' },
} satisfies Record<string, Row>;

export const TOPICS = {
  Recovery: RECOVERY,
  Alerts: ALERTS,
  'Workers and their instructions': WORKERS,
  Custody: CUSTODY,
  'Base sync': BASE_SYNC,
  'The sweep': SWEEP,
  'FirstMate checkouts': FIRSTMATE,
  'Any command': GENERAL,
};

const REASONS = {
  ...RECOVERY,
  ...ALERTS,
  ...WORKERS,
  ...CUSTODY,
  ...BASE_SYNC,
  ...SWEEP,
  ...FIRSTMATE,
  ...GENERAL,
};

export type Reason = keyof typeof REASONS;

/** A code with what was seen. Stored ones are plain strings, since another release may have written them. */
export interface Cause<Code extends string = Reason> {
  readonly code: Code;
  readonly reason: string;
}

export function rowOf(code: string): Row & Required<Pick<Row, 'exit' | 'disposition'>> {
  const rows: Partial<Record<string, Row>> = REASONS;
  const row =
    rows[code] ?? (code.endsWith('-failed') ? REASONS['<program>-failed'] : REASONS['<check>-unknown']);
  return { exit: 'refused', disposition: 'escalated', ...row };
}

export function programFailed(program: string): Reason {
  return `${program}-failed` as Reason;
}

export function checkUnknown(check: string): Reason {
  return `${check}-unknown` as Reason;
}
