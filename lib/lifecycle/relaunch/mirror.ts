// state/<id>.control-relaunch: the journal in FirstMate's form, for the scripts that read it. We never do.
import { timestamp } from '../../system/clock.ts';
import type { Context } from '../../task/home.ts';
import { formatMeta, metaLines } from '../../task/meta.ts';
import { taskPath } from '../../task/paths.ts';
import type { Task } from '../../task/task.ts';
import type { Phase, Transaction } from './transaction.schema.ts';

const PHASES: Readonly<Record<Phase, readonly [name: string, rollback: string]>> = {
  reserved: ['checkpoint', 'instructions-restored'],
  quiesced: ['noted', 'instructions-restored'],
  stopping: ['stopping', 'none-agent-state-unproven'],
  stopped: ['exited', 'prior-record-kept'],
  published: ['launching', 'none-new-record-kept'],
  launched: ['launching', 'none-new-record-kept'],
  bound: ['complete', 'none-new-agent-confirmed'],
};

export function mirrorJournal({ clock, disk, home }: Context, task: Task, state: Transaction): void {
  const { from, to, ending, preserved } = state;
  const [phase, rollback] = PHASES[state.phase];
  const path = taskPath(home, task.id, 'control-relaunch');
  const work = preserved?.fingerprint;
  const lines = metaLines({
    task: task.id,
    phase: ending ? `failed:${phase}` : phase,
    ts: timestamp(clock),
    backend: task.backend,
    endpoint: task.window,
    worktree: task.worktree,
    kind: task.kind,
    from_harness: from.harness,
    from_model: from.model,
    from_effort: from.effort,
    to_harness: to.profile.harness,
    to_model: to.profile.model,
    to_effort: to.profile.effort,
    worktree_head: work && (work.head ?? 'unborn'),
    worktree_dirty: work && (work.staged + work.modified + work.untracked > 0 ? 'yes' : 'no'),
    note_file: work && `${path}.note`,
    exit_result: work && (state.family.agent ? 'stopped' : 'already-stopped'),
    relaunch_tx: state.tx,
    rollback: ending ? rollback : undefined,
  });
  disk.replace(path, Buffer.concat([Buffer.from('v1\n'), formatMeta(lines)]));
}
