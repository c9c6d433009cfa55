// The ps, lsof and sysctl of macOS, modelled on those of Linux by what Apple's source says of them:
//   ps shows no environment for Apple's own programs, every shell among them, or for a Node that has set its title
//   lsof prints a descriptor above 9999 as a star and three digits
// As a preload (`node -r`), it makes a whole command take Linux for macOS, and logs each tool to $APPLE_LOG.
const assert = require('node:assert/strict');
const childProcess = require('node:child_process');
const fs = require('node:fs');
const { basename } = require('node:path');

const { spawnSync } = childProcess;
// The flags and keywords in use, each of them in the ps(1), lsof(8) or sysctl(8) page of macOS.
const DOCUMENTED = {
  '/bin/ps': /^(-A|-E|-ww|-p|-o|[\d,]+|(pid|ppid|pgid|tpgid|state|tty|time|lstart|ucomm|command)=)$/,
  '/usr/sbin/lsof': /^(-n|-P|-l|-w|-F|fatn|-p|[\d,]+)$/,
  '/usr/sbin/sysctl': /^(-n|kern.bootsessionuuid)$/,
};

function spawnApple(path, args, options) {
  for (const arg of args) assert.match(arg, DOCUMENTED[path]);
  const name = basename(path);
  const env = { ...options.env, PATH: '/usr/bin:/bin', LC_CTYPE: options.env.LC_CTYPE && 'C.UTF-8' };
  if (name === 'sysctl') return spawnSync('cat', ['/proc/sys/kernel/random/boot_id'], { env });
  const spelled = args.map((arg) => (arg === '-E' ? 'e' : arg));
  const result = spawnSync(name, spelled, { ...options, env });
  let text = result.stdout.toString('latin1');
  if (name === 'lsof') text = text.replace(/^f\d{2,}(\d{3})$/gm, 'f*$1');
  if (args.includes('-E')) text = text.replace(/^ *(\d+) .*$/gm, (row, pid) => withoutHidden(pid) ?? row);
  return { ...result, stdout: Buffer.from(text, 'latin1') };
}

function withoutHidden(pid) {
  try {
    const program = fs.readlinkSync(`/proc/${pid}/exe`);
    const line = fs.readFileSync(`/proc/${pid}/cmdline`, 'latin1');
    const isHidden = basename(program) === 'node' ? line.endsWith('\0\0') : /^(\/usr)?\/bin\//.test(program);
    return isHidden ? `${pid} ${line.replace(/\0+$/, '').replace(/[\0\n]/g, ' ')}` : undefined;
  } catch {
    return undefined;
  }
}

if (module.isPreloading) {
  Object.defineProperty(process, 'platform', { value: 'darwin' });
  childProcess.spawnSync = (path, args, options) => {
    if (!(path in DOCUMENTED)) return spawnSync(path, args, options);
    fs.appendFileSync(process.env.APPLE_LOG, `${path} ${args.join(' ').slice(0, 40)}\n`);
    return spawnApple(path, args, options);
  };
}

module.exports = { spawnApple };
