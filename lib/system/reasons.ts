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
  'within-grace': { disposition: 'none', means: 'The worker is gone, and its instruction has not waited long enough for a relaunch.' },
  'ladder-unspent': { disposition: 'none', means: "Too few of the watcher's doorbells have gone unanswered." },
  'recovery-due': { disposition: 'none', means: 'The next pass opens an incident.' },
  'would-relaunch': { disposition: 'none', means: '`--dry-run` found that every check passes.' },
  'worker-busy': { disposition: 'none', exit: 'later', means: 'The worker is in a turn, or may be.', remedy: 'Wait, or end it with `fm-control <id> exit`.' },
  'declared-wait': { disposition: 'cancelled', means: "The worker's last status is `captain-held`, or a `paused` that no ignored instruction came after." },
  'worker-exited': { disposition: 'cancelled', means: 'A person ended it, as with `fm-control exit`.', remedy: '`relaunch` starts another.' },
  'recovery-off': { disposition: 'cancelled', means: '`config/auto-recovery` is `off`.' },
  'record-handled': { disposition: 'cancelled', means: 'The instruction has been handled.' },
  'turn-started': { disposition: 'cancelled', means: 'The worker came back.' },
  'worker-active': { disposition: 'cancelled', means: 'Its screen changes by itself, or it has a compaction, a subagent or a job running.' },
  'gate-inputs-changed': { disposition: 'cancelled', means: 'Its status or evidence changed between the decision and the stop.' },
  'worker-replaced': { disposition: 'cancelled', means: 'Someone else relaunched or ended the worker, or removed its instruction.' },
  superseded: { disposition: 'cancelled', means: '`relaunch` or `exit` took over from an interrupted relaunch.' },
  'completion-passed': { disposition: 'completed', means: "FirstMate's gate says that the task is done.", remedy: 'Deliver the work as usual.' },
  'awaiting-record': { disposition: 'verifying', means: 'The successor has yet to handle the instruction.' },
  'awaiting-effect': { disposition: 'verifying', means: 'It has handled the instruction, whose effect has yet to show.' },
  'effect-seen': { disposition: 'recovered', means: 'It has handled the instruction, and the effect shows.' },
  'no-effect-seen': { disposition: 'settled', means: 'The successor handled the instruction, or with none called its model, and no effect showed in time.', remedy: 'Check what it has done.' },
  'successor-gave-up': { disposition: 'settled', means: 'The successor wrote `failed:` or `blocked:`.', remedy: 'Read that line.' },
  'handled-before-launch': { disposition: 'settled', means: 'The old worker marked the instruction handled as it was stopped.', remedy: 'Check that it was carried out.' },
  'task-reported': { disposition: 'cancelled', means: 'The worker has reported after all that it is done, has failed or waits.' },
  'awaiting-progress': { disposition: 'verifying', means: 'No instruction waits, and the successor has yet to change the work.' },
  'work-resumed': { disposition: 'recovered', means: 'It has called its model, and changed the work.' },
  'successor-finished': { disposition: 'completed', means: 'It found nothing left to change, and wrote `done:`.' },
  'hook-running': { disposition: 'deferred', means: "One of the worker's hooks may be reporting a turn.", remedy: 'If it hangs, end the pid that is named.' },
  'task-locked': { disposition: 'deferred', means: 'Another command is working on the task. A suspended one keeps its lock.', remedy: 'Wait, or resume or end it.' },
  'relaunch-open': { disposition: 'deferred', means: 'A relaunch is under way, or was interrupted.', remedy: '`recover` finishes it.' },
  'successor-died': { disposition: 'retry-eligible', exit: 'fault', means: 'The new worker ended as it started, or before it had handled the instruction or changed the work.', remedy: 'If it is not tried again, read the message, then spawn or `relaunch`.' },
  'successor-wedged': { disposition: 'retry-eligible', means: 'The successor calls no model.' },
  'record-unhandled': { disposition: 'retry-eligible', means: 'It did not handle the instruction in time.' },
  'budget-exhausted': { means: 'Both automatic relaunches are spent. The last worker is left as it is.', remedy: 'Find the cause in `fm-custody log <id>`, then `relaunch`.' },
  'ledger-damaged': { means: '`ledger.json` cannot be read, so it counts as spent.', remedy: 'Restore it, or `relaunch`.' },
  'journal-lost': { means: "A relaunch's journal is missing, damaged or unfinished, so its attempt counts as failed.", remedy: 'Send CONT to a worker that it left frozen, or `relaunch`.' },
  'observe-only': { means: '`config/auto-recovery` is `observe`, so the worker was not relaunched, prompted or interrupted.', remedy: '`relaunch`, or write `on`.' },
  'no-turn-signal': { means: 'The worker answers no doorbell, but nothing says that it is out of a turn.', remedy: 'Look at its window, then `relaunch`.' },
  'successor-in-dialog': { ask: 'answer', means: 'The successor waits for an answer.', remedy: 'Answer it in its window.' },
  'successor-ignores-record': { means: 'The successor takes turns, but leaves the instruction.', remedy: 'Reword it, or `relaunch`.' },
  'interrupt-ignored': { means: 'A hung worker takes no interrupt, but its screen moves, as when it sleeps on a `Retry-After`.', remedy: 'Look at its window, then wait or `relaunch`.' },
  'crew-failing': { means: 'Three successors in a row failed to start within ten minutes, so no more are tried.', remedy: 'Mend the common cause, then `fm-custody resume`, or `relaunch` any one task.' },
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
  'worker-frozen': { means: 'Its turn hangs, and it takes no interrupt.' },
  'worker-asks': { means: 'It wrote `needs-decision:` or `blocked:`, or waits at a question or dialog on its screen.', remedy: 'Answer it.' },
  'worker-failed': { means: 'It wrote `failed:`.', remedy: 'Read that line, and send an instruction.' },
  'worker-paused': { means: 'It wrote `paused:` an hour or more ago.', remedy: 'Send an instruction.' },
  'worker-gone': { means: 'Its agent has ended, and nothing will start another.', remedy: '`relaunch`.' },
  'instruction-ignored': { means: 'It takes turns and leaves an instruction, cannot be rung, or answers no doorbell and may not be replaced.', remedy: 'Look at its window.' },
  'box-occupied': { means: 'A prompt is due and cannot be typed, as when the input box holds a draft. The alert has the code of the fault that the prompt is for.', remedy: 'Look at its window, and send or clear what is there.' },
  'work-untidy': { means: 'It says `done:` with uncommitted work or an empty branch.' },
  'follow-stopped': { means: 'Following cannot keep the branch deliverable without a person.', remedy: 'Do what is named. An instruction of yours starts the count again.' },
  'tool-stopped': { means: 'Its base sync has stopped, or the record of its base sync or sweep is damaged.', remedy: 'Do what is named.' },
  'task-done': { means: 'It says `done:`, or it is followed and its pull request has been merged.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const WORKERS = {
  'agent-unknown': { ask: 'remove', means: 'It cannot be told whether the agent runs.', remedy: 'Mend what the message names.' },
  'agent-present': { means: 'The agent still runs, or is not proven gone.', remedy: '`fm-control <id> exit`.' },
  'agent-ended': { exit: 'fault', means: 'The agent ended when it was interrupted.', remedy: '`relaunch`.' },
  'not-interruptible': { means: 'The agent is not running at its terminal, has no interrupt key that is safe now, or is being relaunched.' },
  'record-resolved': { means: '`--stall-record` does not name the oldest waiting instruction.' },
  'note-missing': { exit: 'usage', means: 'The note for the successor is empty or unusable, or none was given in a FirstMate checkout.', remedy: 'Give `--note` or `--note-file`.' },
  'unsupported-task': { means: 'It is no ship or scout whose processes we can see.', remedy: "Use FirstMate's own scripts." },
  'unsupported-backend': { means: 'The terminal is neither tmux nor herdr, or `HERDR_SESSION` is malformed.' },
  'foreign-writer': { ask: 'remove', means: "A process that is not provably the worker's may be writing in the worktree. It is never signalled.", remedy: 'End the pid that is named, or let it finish.' },
  'writer-survived': { ask: 'remove', means: 'A process of the worker outlived KILL, or may not be signalled.', remedy: 'End the pid that is named.' },
  'freeze-failed': { means: "The worker's processes would not hold still for ten seconds.", remedy: '`relaunch`.' },
  'worktree-changed': { means: 'The work changed between the stop and the launch.', remedy: 'Find out what writes there.' },
  'inbox-changed': { means: 'An instruction was edited or removed between the stop and the launch.', remedy: '`relaunch`.' },
  'spawn-failed': { exit: 'fault', means: 'A spawn failed for a cause with no code of its own, or an interrupted one could not be taken back.', remedy: 'Mend what is named, and spawn again.' },
  'tmux-failed': { exit: 'fault', means: 'tmux failed, did not answer in time, or printed something unexpected.' },
  'window-missing': { means: 'The task has no window to show.' },
  'herdr-failed': { exit: 'fault', means: 'herdr does not run, failed, or did not answer in time.', remedy: 'Start herdr.' },
  'window-exists': { means: "A tmux window already has the task's name.", remedy: 'Close it, or choose another id.' },
  'window-occupied': { means: "An agent is in the task's pane, or the terminal cannot say.", remedy: 'Look at it, or close it.' },
  'launch-failed': { exit: 'fault', means: "The shell's start-up files did not finish, or the new pane ran nothing.", remedy: 'Look at the window, and start your shell by hand.' },
  'secret-lost': { ask: 'remove', means: 'A secret that the worker was spawned with cannot be found again.', remedy: 'Relaunch from a shell that has it, or with `--new-environment`.' },
  'host-refused': { means: "FirstMate's own relaunch started no worker, is certain to refuse, or still runs from an earlier try.", remedy: 'Act on its words, then relaunch.' },
  'captain-held': { ask: 'remove', means: 'The captain holds the task, or that could not be asked.', remedy: 'Answer the hold.' },
  'setting-unsupported': { ask: 'remove', means: 'A file in `config/` restricts workers, or the task is pinned to an account, and our launch would ignore that.', remedy: "Use a FirstMate whose own scripts apply it, or remove the file." },
  'no-harness': { exit: 'usage', means: 'No agent was named, and the home has no default or has a `config/crew-dispatch.json`.', remedy: 'Give `--harness`.' },
  'unknown-harness': { means: 'No agent has that name.' },
  'harness-missing': { ask: 'remove', means: "The agent's program, or one that it needs, is not on PATH.", remedy: 'Install it, or give `--harness`.' },
  'harness-unsupported': { means: 'The agent is too old, is not set up, or cannot be supervised in this home.', remedy: 'Mend what is named, or give `--harness`.' },
  'bad-model': { exit: 'usage', means: "The model's name is malformed, or the agent does not have that model." },
  'project-extensions': { means: 'The project holds code that OMP would run as it starts.', remedy: 'If you trust it, spawn with `--allow-project-omp-extensions`.' },
  'brief-missing': { ask: 'remove', means: 'The task has no brief.', remedy: 'Write `data/<id>/brief.md`.' },
  'brief-empty': { ask: 'remove', exit: 'usage', means: 'Its brief is empty.' },
  'brief-too-large': { ask: 'remove', means: 'Its brief is over 8 MiB.', remedy: 'Shorten it.' },
  'brief-undelivered': { ask: 'remove', exit: 'fault', means: 'The brief has to be typed, and it began no turn.', remedy: 'Look at the window, then `relaunch`.' },
  'task-exists': { means: 'A task has that id, in any letter case.' },
  'too-many-tasks': { means: 'The home is at its limit of tasks.', remedy: 'Retire some.' },
  'bad-project': { means: 'The project is no git working tree.' },
  'project-empty': { means: 'The project has no commit.' },
  'project-missing': { means: 'The project is gone.', remedy: 'Restore it.' },
  'no-default-branch': { means: '`origin` names no default branch, or `--accepted-local-base` found no local one.' },
  'setup-failed': { exit: 'fault', means: 'A submodule, an included file or the set-up command failed, and the spawn was taken back.', remedy: 'Mend what is named, and spawn again.' },
  'worktree-exists': { means: "The task's worktree or branch is there already.", remedy: 'Move it away, or choose another id.' },
  'instruction-pending': { means: '`retire` found an instruction waiting.', remedy: 'Let the worker handle it, or withdraw it with `fm-task-inbox ack`.' },
  'work-uncommitted': { means: "`retire` found work that is in no commit, or a submodule's work that is on no remote.", remedy: 'Commit, push or remove what is named.' },
  'worktree-unreadable': { means: '`retire` could not open the worktree, so its work is unknown.' },
  'work-unlanded': { means: '`retire` found a commit that has not landed in the project.', remedy: 'Merge it, or add `--keep-unlanded`.' },
  'slot-occupied': { means: "`retire` found someone else's process in the task's slot, and treehouse would end it.", remedy: 'End it, or move it out.' },
  'empty-instruction': { exit: 'usage', means: 'The instruction has no text.' },
  'bad-delivery-id': { exit: 'usage', means: '`--delivery-id` is malformed.' },
  'bad-expectation': { exit: 'usage', means: '`--expect` is malformed.' },
  'bad-sequence': { exit: 'usage', means: "That is not an instruction's number, or no wake has had it." },
  'unknown-record': { means: 'The inbox has no such instruction.' },
  'record-exists': { exit: 'later', means: "Something wrote an instruction of that number without the inbox's lock. Nothing was sent.", remedy: 'Send it again.' },
  'inbox-full': { means: 'The inbox has 200,000 instructions, handled ones included.', remedy: 'Move all but the newest out of its `handled/`.' },
  'ring-skipped': { exit: 'later', means: 'The doorbell could not be rung.' },
  'still-pending': { exit: 'later', means: '`wait` ran out of time.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const CUSTODY = {
  'gate-agent': { exit: 'gate-agent', means: '`NO_MISTAKES_GATE` is set, or the current directory belongs to a no-mistakes gate.', remedy: "Run it from the supervisor's session." },
  'caller-is-worker': { means: 'A worker ran a command that is not for workers, or the command would stop its own caller.', remedy: 'Run it from outside the task.' },
  'not-operator': { means: 'A worker, or an actor other than `main`, ran `fm-custody service`.', remedy: 'Run it from your own shell.' },
  'not-main-actor': { means: '`FM_SUPERVISION_ACTOR` is not `main`.', remedy: "Run it from the supervisor's session." },
  'bad-actor': { exit: 'lease', means: '`FM_SUPERVISION_ACTOR` is no known actor.' },
  'branch-actor': { exit: 'lease', means: '`FM_SUPERVISION_ACTOR` is `branch`, which may not spawn or relaunch.', remedy: 'Leave it to `main`.' },
  'home-held': { means: 'Another live process holds the home.', remedy: 'Run it from that session, or grant with `fm-custody service`. If the pid has been reused, remove `state/.lock`.' },
  'home-lock-unreadable': { exit: 'lease', means: '`state/.lock` holds no pid.', remedy: 'Remove it if no supervisor is running.' },
  'task-leased': { disposition: 'deferred', exit: 'lease', means: 'The other actor has leased the task.', remedy: 'That actor runs `fm-lease.sh release <id>`.' },
  'lease-unreadable': { means: 'The lease file is malformed.', remedy: 'Remove it.' },
  'authority-unknown': { means: 'A file or the process table could not be read.', remedy: 'Mend what the message names.' },
  'custody-held': { disposition: 'deferred', ask: 'remove', exit: 'later', means: 'A hold, a base sync or a sweep is at work on the task.', remedy: 'Wait, or end the pid that is named.' },
  'custody-busy': { exit: 'later', means: 'A hold, a base sync, a sweep or a relaunch still had the task when the wait ran out.', remedy: 'Try again. `recover` finishes an interrupted relaunch.' },
  'driver-alive': { means: 'A command of a killed run is still running.', remedy: 'Wait for the pid that is named, or end it.' },
  'not-a-worktree': { exit: 'usage', means: 'The directory is in no git worktree.' },
  'worktree-missing': { ask: 'remove', means: 'The worktree is gone.', remedy: 'Restore it, or correct `state/<id>.meta`.' },
  'worktree-invalid': { ask: 'remove', means: 'It is no top level, or git cannot read it.', remedy: 'Mend it, or correct `state/<id>.meta`.' },
  'worktree-foreign': { ask: 'remove', means: "It is another project's.", remedy: 'Correct `state/<id>.meta`.' },
  'worktree-unheld': { means: 'Nothing holds it for the task.', remedy: '`git worktree lock --reason fm-<id> <path>`; in a pool, `relaunch`.' },
  'worktree-shared': { ask: 'remove', means: 'Another task names the same worktree.', remedy: 'Tear down the finished task, or correct its record. Base sync and the sweep take `--task`.' },
  'worktree-claims-unknown': { ask: 'remove', means: "Another task's record cannot be read.", remedy: 'Mend or remove that record.' },
  'worktree-destroying': { ask: 'remove', means: 'treehouse is removing the slot.', remedy: '`treehouse status`.' },
  'slot-released': { means: "The task's `treehouse get` has ended, so another task may have had the slot.", remedy: "If treehouse asks whether to clean it, answer `n`. If the work is still there, open the task's window in the slot, then `relaunch`." },
  'foreign-lease': { ask: 'remove', means: 'Its lease, hold, lock or `.fm-slot-owner` names someone else.', remedy: '`treehouse status` or `git worktree list --verbose` says whose it is.' },
  'lease-changed': { means: 'The slot was returned and leased again.', remedy: 'Check that the work is there, then `relaunch`.' },
  'pool-unreadable': { means: "The pool's state or the slot's claim is damaged.", remedy: '`treehouse status`, or mend the file that is named.' },
  'pool-full': { exit: 'later', means: 'treehouse has no free slot.', remedy: 'End a finished task, or raise `max_trees` in `treehouse.toml`.' },
  'bad-slot': { means: 'treehouse leased a slot that is not fit for a new task.' },
  'treehouse-missing': { means: 'A FirstMate checkout needs treehouse, which is not on PATH.', remedy: 'Install 1.8 or later.' },
  'treehouse-too-old': { means: 'This treehouse has no leases.', remedy: 'Install 1.8 or later.' },
  'pipeline-active': { means: 'A no-mistakes run is pending, running, parked at a gate or watching CI.', remedy: 'Answer or finish it: `no-mistakes axi status`.' },
  'pipeline-stranded': { means: 'An ended run holds commits that it never pushed.', remedy: '`no-mistakes axi sync --recover`.' },
  'pipeline-detached': { means: 'HEAD is detached, as in a rebase. A scout that never pushed is exempt.', remedy: 'Look with `no-mistakes runs`, then `relaunch`.' },
  'pipeline-unclear': { means: 'The remote is offline or has moved, the state is unfamiliar, or the answer is for another branch.', remedy: '`no-mistakes axi sync --check` says why.' },
  'pipeline-failed': { means: 'no-mistakes is missing, failed, timed out or printed something else.', remedy: 'Run the command that is named.' },
  'gate-missing': { means: "The project's no-mistakes remote leads nowhere, or it needs one and has none.", remedy: '`no-mistakes init` in the project.' },
  'gate-hook-missing': { means: 'Our hook is not installed, or the gate does not run it.', remedy: '`fm-custody gate-hook install <project>`, or write `detect` to `config/recovery-reservation`.' },
  'gate-hook-unsupported': { means: 'The gate runs no second hook.', remedy: 'Update no-mistakes, then `no-mistakes init`.' },
  'gate-hook-conflict': { means: 'The gate has two hooks of yours.', remedy: 'Merge them into the first.' },
  'branch-rerunnable': { means: 'The gate has the branch, so a run can start with no push.', remedy: '`relaunch`, or write `detect` to `config/recovery-reservation`.' },
  'branch-changed': { means: 'The worktree moved to another branch after the reservation.', remedy: '`recover`.' },
  'push-under-way': { disposition: 'deferred', exit: 'later', means: 'An earlier push to the gate has not ended.', remedy: 'Try again.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const BASE_SYNC = {
  unclean: { means: 'The worktree has changes. Edits of an interrupted fixer are kept for you.', remedy: 'Commit or remove what is named.' },
  'no-branch': { means: 'HEAD is detached, as in a rebase, or the branch has no commit.', remedy: 'Check out a branch with commits.' },
  'branch-is-base': { means: 'The branch is the base itself.' },
  'no-base': { exit: 'usage', means: 'The base cannot be found.', remedy: 'Give `--base`.' },
  'no-run': { means: 'The worktree has no run, or none with that id.' },
  'other-branch': { means: 'The run is for another branch.', remedy: 'Switch back, or `run --new`.' },
  'other-task': { means: 'The run is for a task that no longer has this worktree.', remedy: '`run --new`.' },
  'other-head': { means: 'HEAD is not the commit that `--head` names, or that the run stopped at.', remedy: '`run` looks at the new HEAD.' },
  'not-latest': { means: "The command names a run that is not the worktree's latest." },
  'not-the-owner': { means: "A task's worker, a fixer or a check ran a command that is only for the owner.", remedy: 'Run it from your own shell.' },
  'request-reused': { means: 'That `--request` was granted before, with other arguments.', remedy: 'Give a new one.' },
  'run-unfinished': { means: '`--new` was given, and the unfinished run is for this same branch and task.', remedy: 'Run without `--new`.' },
  'wrong-state': { means: 'The run is not at the stop, commit or pass that this command is for.', remedy: 'Do what is named.' },
  'bad-instruction': { exit: 'usage', means: "The `--instruction-file` is missing, or it or the task's brief is no file of at most 4 MiB.", remedy: 'Restore it, or name another.' },
  'other-base': { means: "The pull request is into another base than the branch follows.", remedy: 'Change its base, or give `--base`.' },
  'unclear-base': { means: 'The branch stands on commits of another branch than its presumed base.', remedy: 'Give `--base` once.' },
  'unrelated-history': { means: 'The branch shares no commit with the base.', remedy: 'Deepen a shallow clone, or name another `--base`.' },
  'ignored-file': { means: 'The base adds a path where you have an ignored file.', remedy: 'Move yours away.' },
  'submodule-moved': { means: 'The rebase is done, and moved a submodule.', remedy: '`git submodule update --recursive`.' },
  'head-moved': { means: 'HEAD moved during a check of base sync, or is not at the commit that the sweep needs.', remedy: 'For base sync, run again. For a sweep, pull, push or set aside the commits that differ.' },
  'old-git': { exit: 'usage', means: 'git is older than 2.38.' },
  'bad-import': { exit: 'usage', means: 'The file is no record that can be imported.' },
  'import-refused': { means: 'The record cannot be adopted here and now. The message says why.' },
  exit_75: { exit: 'later', means: 'A check or the fixer exited 75. That round of the fixer is not counted.' },
  network: { exit: 'later', means: 'The remote, or the pull request before a push, could not be read.', remedy: 'Run again.' },
  no_space: { exit: 'later', means: 'The disk is full, or a quota is reached. From `fm-control exit`: the worker has ended, but may be relaunched.', remedy: 'Free some space, and run the command again.' },
  lock_timeout: { exit: 'later', means: "The repository's lock, or one of git's, stayed for 30 s.", remedy: 'Remove a `.lock` file that a killed git left.' },
  unrecorded: { exit: 'later', means: 'A command could not be started, was killed by a signal that we did not send, or exited 129, 130, 137 or 143.', remedy: 'Run again.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const SWEEP = {
  'no-pull-request': { means: 'The branch has no open pull request.' },
  'many-pull-requests': { means: 'It has several.', remedy: 'Give `--pr`.' },
  'wrong-pull-request': { means: "The pull request is not open, has lost a branch, or is not this branch's." },
  'bad-pull-request-url': { exit: 'usage', means: "`--pr`, or `pr=` in the task's record, is not the URL of a pull request." },
  'not-eligible': { means: '`resolve` was given a thread that is not open, is undecided or has a blocked comment.', remedy: 'Leave that thread out.' },
  'no-destination': { means: 'HEAD is detached, or `git push` has no fit place to go: a sweep needs GitHub, and base sync never pushes to the base.', remedy: 'Mend what is named.' },
  'no-sweep': { means: 'No sweep is open.' },
  'sweep-open': { means: '`import` found a sweep open already.' },
  'no-invocation': { means: '`route` has not been run.' },
  'bad-ticket': { means: 'The ticket is used, is not the latest, is for the other verb, or is older than a change to the pull request.', remedy: '`route`.' },
  'stale-guard': { means: 'The sweep has moved on since that command was printed.', remedy: '`begin`.' },
  'wrong-phase': { means: 'The sweep is not at that step.' },
  'attempt-open': { means: 'An interrupted step has to be settled first.', remedy: '`resume`.' },
  'already-imported': { means: 'That record has been imported.' },
  'unknown-item': { exit: 'usage', means: 'The feedback has no such item.' },
  'bad-plan': { exit: 'usage', means: 'The plan is malformed or incomplete.' },
  'bad-checks': { exit: 'usage', means: 'There are more than 32 checks, or over 32 KiB of them.' },
  'checks-frozen': { means: 'The checks differ from the first list that was run.', remedy: 'Give that list, or `route --new`.' },
  'checks-saved': { means: 'An imported sweep may try only its saved checks again.' },
  'worktree-unclean': { means: 'The worktree has changes, or a merge or rebase under way.' },
  'unowned-changes': { means: 'Some uncommitted changes are outside the plan.', remedy: 'Set them aside, or commit and `adopt` them.' },
  'unowned-commits': { means: 'Some commits change files outside the plan.', remedy: 'Resume, and `adopt` them once reviewed.' },
  'scope-pending': { means: 'Commits outside the plan wait to be adopted.' },
  'no-pending-scope': { means: 'There is nothing to adopt.' },
  'scope-changed': { means: 'What was to be adopted has changed.' },
  'scope-mismatch': { means: '`adopt` was not given exactly the head and the paths that `resume` listed.' },
  'nothing-fixed': { means: 'The plan says that something is fixed, and no commit changes anything.', remedy: 'Commit the fix, or `block` the item.' },
  'nothing-to-commit': { means: 'No owned path has changed.' },
  'commit-failed': { means: 'git or a hook refused the commit.' },
  'commit-differs': { exit: 'person', means: 'HEAD is not the commit that was to be made. A hook may have changed it.', remedy: 'To keep that, `git reset --soft` to the parent that is named, resume and commit.' },
  'git-locked': { exit: 'later', means: "One of git's locks is held.", remedy: 'Try again, or remove the file if its git was killed.' },
  'not-validated': { means: 'HEAD has not passed `validate`.' },
  'check-failed': { exit: 'person', means: 'A check is red, or changed the worktree.', remedy: 'Commit a fix and validate again. For the same commit, `route --new`.' },
  'check-unknown': { exit: 'person', means: 'A check was cut short.', remedy: 'If it is safe to repeat: `route --new --confirm-safe-repeat`.' },
  'repairs-spent': { exit: 'person', means: 'The checks have failed too often.', remedy: '`route --new`, if more work is wanted.' },
  'publications-spent': { exit: 'person', means: 'The branch has been pushed too often.', remedy: '`route --new`, if more work is wanted.' },
  'no-progress': { exit: 'person', means: 'Another sweep would repeat an earlier one, or five sweeps from this commit have changed no code.', remedy: '`route --new`, if more work is wanted.' },
  'history-diverged': { means: 'HEAD does not descend from the commit at which the sweep began.' },
  'base-moved': { means: "The pull request's base has moved during or since `refresh`. During it, the exit status is 75.", remedy: '`refresh`.' },
  'remote-moved': { means: 'The remote branch is not as the sweep left it. If the sweep cannot go on, the exit status is 4.', remedy: '`begin`. If the sweep had not pushed yet, `abandon`.' },
  'authority-changed': { exit: 'person', means: 'The pull request was closed, or its base, its branch or where that is pushed has changed.', remedy: 'Put it back, or `abandon`.' },
  'head-lags': { exit: 'later', means: "GitHub does not show the branch's last push yet.", remedy: 'Try again.' },
  'push-failed': { means: 'The push failed, and nothing arrived.' },
  'push-unknown': { exit: 'person', means: 'The push may or may not have arrived.', remedy: '`resume` looks.' },
  'write-unknown': { exit: 'person', means: 'A write to GitHub may or may not have arrived.', remedy: '`resume` looks.' },
  'reply-unknown': { exit: 'person', means: 'A reply may or may not have been posted.', remedy: 'Answer the thread on GitHub if need be, resolve it there, and resume.' },
  'review-pending': { exit: 'person', means: "gh's login has a pending review, where nobody could read a reply.", remedy: 'Submit or discard it on GitHub.' },
  'replies-too-large': { means: 'The replies would take the feedback past 1,000 items, or the record past 1 MiB.', remedy: 'Resolve some threads on GitHub, then `refresh`.' },
  'feedback-too-large': { exit: 'person', means: 'The pull request has more than 1,000 items, or takes more than 100 requests to read.', remedy: 'Answer it on GitHub. `abandon` ends an open sweep.' },
  'feedback-changed': { means: 'The feedback has changed since it was frozen.', remedy: '`refresh`.' },
  'feedback-inconsistent': { exit: 'later', means: "GitHub's answers do not fit together, as when the feedback changes while it is read.", remedy: 'Try again.' },
  'threads-owed': { means: 'Some threads have yet to be answered.', remedy: '`resolve`.' },
} satisfies Record<string, Row>;

// biome-ignore format: one row to a line
const FIRSTMATE = {
  'firstmate-home': { means: '`retire` does not end a task in a FirstMate home.', remedy: 'Run the teardown script that is named.' },
  'not-a-checkout': { exit: 'usage', means: 'The directory is no FirstMate checkout.' },
  'cannot-install': { means: "The checkout, this package or a task's id is not as `install` needs it.", remedy: 'Mend what is named, and install again.' },
  'unknown-config': { means: 'Their scripts read a file in `config/` that ours would ignore.', remedy: 'Install without `--replace`.' },
  'shims-missing': { means: 'We are not installed in the checkout.', remedy: '`fm-custody install`.' },
  'shims-outdated': { means: 'What we installed there is out of date, or leads to another copy of this package.', remedy: '`fm-custody install`.' },
  'git-busy': { exit: 'later', means: "A file of git's stayed locked, so the checkout is only partly changed.", remedy: 'Wait, or remove the `.lock` file that a killed git left. Then run it again.' },
  'brief-unfilled': { means: 'The brief still has a placeholder.' },
  'duplicate-brief': { means: 'Another task has the same brief, or a part of it.', remedy: 'Correct it, or give `--allow-duplicate-brief`.' },
  'bad-criteria': { means: "The brief's acceptance criteria are malformed." },
  'delivery-mismatch': { means: 'The brief names another mode of delivery.' },
  'backlog-refused': { means: 'The backlog does not allow the task to start.' },
  'backlog-failed': { means: 'The backlog could not be read or changed.' },
  'teardown-open': { means: 'A teardown of the task is unfinished.', remedy: '`bin/fm-bootstrap.sh` finishes it.' },
  'raw-command-refused': { means: "The raw command could start OMP past the checkout's checks.", remedy: 'Name one native program with plain arguments, or use `--harness omp`.' },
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
  'bad-option': { exit: 'usage', means: 'An option is unknown, has a bad value or does not apply, or a `fm-spawn.*` setting in git has a bad value.' },
  'bad-id': { exit: 'usage', means: 'That cannot be the id of a task.' },
  'bad-path': { exit: 'usage', means: 'That path cannot be used.' },
  'bad-host': { exit: 'usage', means: 'That cannot be the name of a host.' },
  'host-unreachable': { exit: 'later', means: 'The connection failed, or the host lacks our commands. The message says whether it is safe to repeat.' },
  'bad-assignment': { exit: 'usage', means: '`meta set` was given a malformed pair, a protected key, or more than the record can hold.' },
  'bad-setting': { exit: 'usage', means: '`FM_CAPTAIN_RE` is no valid pattern.' },
  'bad-config': { ask: 'remove', exit: 'usage', means: "A setting in `config/`, in git or for OMP's auth broker is bad or missing, or base sync's remote does not exist.", remedy: 'Correct it.' },
  'not-utf8': { exit: 'usage', means: 'The text is not UTF-8.' },
  'input-too-large': { exit: 'usage', means: 'The input is over the limit.' },
  'unreadable-input': { exit: 'usage', means: 'The input file cannot be read.' },
  'home-not-set': { exit: 'usage', means: '`FM_HOME` is not set.' },
  'home-missing': { exit: 'usage', means: '`FM_HOME`, or a variable that moves one of its folders, names no directory.', remedy: 'Correct it, or `fm-custody init`.' },
  'unknown-task': { means: 'The home has no such task.' },
  'record-damaged': { exit: 'person', means: "A stored record cannot be read, or a change would damage it. It is left as it is. For a task's own record, the exit status is mostly 3.", remedy: 'Mend it, or move it away once nothing is at work on the task.' },
  'record-too-large': { means: 'A record would pass its limit, and was not changed.' },
  'lock-busy': { exit: 'later', means: 'Another command holds a lock.', remedy: 'Try again.' },
  'lock-not-held': { means: "`--lock-preheld` was given, and the caller does not hold the task's control lock." },
  'lock-directory-missing': { exit: 'fault', means: 'The directory of a lock is gone.' },
  'watcher-running': { exit: 'later', means: 'The home has a watcher already.' },
  'watcher-stuck': { exit: 'fault', means: "The home's watcher lives, but has stopped polling.", remedy: 'End the pid that is named, and start another.' },
  'installation-missing': { exit: 'fault', means: 'Node or this package has gone from where it was, and is not on PATH.', remedy: 'Install it, and restart from a shell that finds it.' },
  'service-failed': { exit: 'person', means: 'The service manager refused a step.', remedy: 'Mend what it says, and run the command again.' },
  'cron-line-too-long': { means: "The line would pass cron's limit." },
  'tool-missing': { means: 'A program that the demo needs is not on PATH.' },
  'demo-failed': { exit: 'fault', means: "The demo's directory exists already. If the demo itself goes wrong, the exit status is 1." },
  'remote-unreadable': { exit: 'later', means: 'A git remote could not be read.' },
  'github-no-gh': { exit: 'person', means: '`gh` could not be started.', remedy: 'Install it.' },
  'github-unauthorized': { exit: 'person', means: '`gh` has no valid login for that host.', remedy: '`gh auth login`.' },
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
