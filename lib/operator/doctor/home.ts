import { join } from 'node:path';
import { requireHarness } from '../../agents/table.ts';
import { reservationMode } from '../../claims/reservation.ts';
import { readHolder } from '../../custody/owner-lock.ts';
import { recoveryMode } from '../../inbox/stall.ts';
import { listNotices, notifyPath } from '../../recovery/notices.ts';
import { readLine } from '../../system/disk.ts';
import { findOnPath } from '../../system/installation.ts';
import { shellWord } from '../../system/text.ts';
import type { Context } from '../../task/home.ts';
import { configLine } from '../../task/settings.ts';
import { lacksInstallation } from '../../watch/trouble.ts';
import { readNotifyScript } from '../notify.ts';
import { jobPathFile } from '../service/job.ts';
import { describeWatcher, readWatcher, watcherRemedy } from '../status/watcher.ts';
import type { Finding } from './finding.schema.ts';
import { examine, ok, orElse, problem, problemFrom, warning } from './finding.ts';
import { examineFile } from './records.ts';

export function examineLayout({ disk, home }: Context): Finding[] {
  const faults = [home.state, home.data, home.config].flatMap((path) => {
    const found = disk.stat(disk.realPath(path) ?? path);
    if (found === undefined) return [];
    if (found.kind !== 'directory')
      return problem('home', `${path} is not a directory`, 'move it away, then: fm-custody init');
    if ((found.mode & 0o700) !== 0o700)
      return problem('home', `${path} is not writable`, `chmod u+rwx ${shellWord(path)}`);
    // Whoever can write here can make a worker or the watcher run anything.
    return found.mode & 0o002
      ? problem('home', `every user can write to ${path}`, `chmod o-w ${shellWord(path)}`)
      : [];
  });
  return orElse(faults, 'home', home.directory);
}

export async function examineConfig(context: Context): Promise<Finding[]> {
  const { disk, home } = context;
  const rows = disk.list(join(home.config, 'harnesses')).filter((name) => name.endsWith('.json'));
  const reads = [
    () => recoveryMode(context),
    () => reservationMode(context),
    () => disk.stat(notifyPath(context)) && readNotifyScript(context),
    () => {
      const name = configLine(context, 'crew-harness')?.toLowerCase() ?? 'default';
      return name === 'default' || requireHarness(context, name);
    },
    ...rows.map((name) => () => requireHarness(context, name.slice(0, -'.json'.length))),
  ];
  const looks = reads.map((read) =>
    examine('config', `correct the file in ${home.config}`, () => {
      read();
      return [];
    }),
  );
  const faults = (await Promise.all(looks)).flat();
  return faults.length > 0 ? faults : [ok('config', `automatic recovery is ${recoveryMode(context)}`)];
}

export function examineLocks(context: Context): Finding[] {
  const { disk, home, processes } = context;
  const paths = disk
    .list(home.state)
    .flatMap((name) => (/^\..+\.lock$/.test(name) ? join(home.state, name) : []));
  const stale = paths.flatMap((path) => {
    const { pid, alive } = readHolder(context, path) ?? {};
    if (pid === undefined) return [];
    if (!alive)
      return warning(
        'locks',
        `${path} was left by pid ${pid}, which has ended`,
        'none needed: the next command that wants it takes it over',
      );
    const isSuspended = processes.get(pid)?.state === 'stopped';
    return isSuspended
      ? problem('locks', `${path} is held by pid ${pid}, which is suspended`, `kill -CONT ${pid}`)
      : [];
  });
  return orElse(stale, 'locks', 'none is stale');
}

export function examineWatcher(context: Context): Finding[] {
  const watcher = readWatcher(context);
  const remedy = watcherRemedy(watcher);
  if (remedy === undefined && lacksInstallation(context)) {
    const detail = 'the watcher can start no recovery, as Node or fm-custody has moved out of its reach';
    return [problem('watcher', detail, `end it, then from a shell that finds both: ${watcher.start}`)];
  }
  if (remedy === undefined) return [ok('watcher', describeWatcher(watcher))];
  return [(watcher.state === 'stuck' ? problem : warning)('watcher', describeWatcher(watcher), remedy)];
}

export function examineService(context: Context): Finding[] {
  const path = readLine(context.disk, jobPathFile(context));
  if (path === '') return [];
  const lost = ['node', 'fm-watch'].filter((name) => findOnPath(context.disk, path, name) === undefined);
  if (lost.length === 0) return [ok('service', 'its PATH leads to node and fm-watch')];
  const fix = 'print and install it again: fm-custody service <cron|systemd|launchd>';
  return [problem('service', `its PATH no longer leads to ${lost.join(' or ')}`, fix)];
}

export function examineNotices(context: Context): Finding[] {
  const waiting = listNotices(context).flatMap((file) => {
    const notice = file.readIfSound();
    if (notice === undefined) return examineFile(file, 'its wake is in the queue');
    const detail = `the escalation of ${notice.escalation.task} has not been delivered: ${notice.problem || 'not tried yet'}`;
    return warning('notify', detail, `mend ${notifyPath(context)}, then: fm-custody notify retry`);
  });
  const isSet = context.disk.stat(notifyPath(context)) !== undefined;
  return orElse(
    waiting,
    'notify',
    isSet ? 'nothing is undelivered' : 'no config/notify, so an escalation is only a wake',
  );
}

export async function examineShims(context: Context): Promise<Finding[]> {
  if (context.host.upkeep === undefined) return [];
  const { answer, reason } = await context.host.upkeep.checkInstallation(context);
  return [
    answer === 'yes' ? ok('shims', reason) : problemFrom('shims', reason, 'fm-custody install <checkout>'),
  ];
}
