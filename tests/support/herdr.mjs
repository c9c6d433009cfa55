#!/usr/bin/env node
// Stands in for the server of herdr 0.8.2, with a tmux server of its own for terminals. As the real one does, it
// restores its panes after a restart, gives ids out again, and resumes an agent whose session was reported.
// `herdr.mjs call SOCKET METHOD [PARAMS]` is a client, for this server or the real one.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { join } from 'node:path';

const [command, ...args] = process.argv.slice(2);
if (command === '--version') console.log('herdr 0.8.2');
else if (command === 'server') serve(args[1]);
else {
  const [socket, method, params = '{}'] = args;
  const connection = createConnection(socket);
  connection.write(`{"id":"test","method":"${method}","params":${params}}\n`);
  const { result, error } = JSON.parse(Buffer.concat(await connection.toArray()));
  console.log(JSON.stringify(result ?? error));
  process.exitCode = error ? 1 : 0;
}

function serve(session) {
  const directory = join(process.env.HOME, '.config/herdr/sessions', session);
  const [socket, saved] = ['herdr.sock', 'session.json'].map((name) => join(directory, name));
  const server = ['-u', '-f', '/dev/null', '-S', join(directory, `tmux.${process.pid}`)];
  const tmux = (words, input) => spawnSync('tmux', [...server, ...words], { input, encoding: 'utf8' }).stdout;
  fs.mkdirSync(directory, { recursive: true });
  const state = fs.existsSync(saved) ? JSON.parse(fs.readFileSync(saved)) : { workspaces: [], panes: [] };
  let lastWorkspace = Math.max(
    0,
    ...state.workspaces.map(({ workspace_id }) => Number(workspace_id.slice(1))),
  );
  let terminals = 0;

  function start(pane, argv = [process.env.SHELL, '-i']) {
    const { pane_id, tab_id, workspace_id, cwd } = pane;
    const own = { ENV: 1, SESSION: session, SOCKET_PATH: socket, PANE_ID: pane_id, TAB_ID: tab_id };
    const env = Object.entries({ ...own, WORKSPACE_ID: workspace_id }).map(
      (pair) => `HERDR_${pair.join('=')}`,
    );
    const size = ['-x', '94', '-y', '39', '-c', cwd.replaceAll('#', '##')];
    const run = ['env', '-u', 'TMUX', '-u', 'TMUX_PANE', ...env, ...argv];
    pane.pid = Number(
      tmux(['new-session', '-dP', '-F', '#{pane_pid}', '-s', pane.terminal_id, ...size, ...run]),
    );
  }

  function addPane(workspace_id, label, cwd, argv) {
    const workspace = state.workspaces.find((each) => each.workspace_id === workspace_id);
    if (!workspace) throw 'workspace_not_found';
    const number = ++workspace.last;
    const ids = { workspace_id, pane_id: `${workspace_id}:p${number}`, tab_id: `${workspace_id}:t${number}` };
    const pane = {
      ...ids,
      terminal_id: `term_${process.pid}_${++terminals}`,
      label: label ?? `${number}`,
      cwd,
    };
    state.panes.push(pane);
    start(pane, argv);
    return pane;
  }

  function keepPanes(isKept) {
    state.panes = state.panes.filter(isKept);
    const isUsed = ({ workspace_id }) => state.panes.some((pane) => pane.workspace_id === workspace_id);
    state.workspaces = state.workspaces.filter(isUsed);
  }

  function close(pane) {
    tmux(['kill-session', '-t', `=${pane.terminal_id}`]);
    keepPanes((each) => each !== pane);
  }

  function find(key, id, needsTerminal) {
    const pane = state.panes.find((each) => each[key] === id);
    if (!pane || (needsTerminal && !pane.pid)) throw key.replace('_id', '_not_found');
    return pane;
  }

  const target = (id) => ['-t', `=${find('pane_id', id, true).terminal_id}:`];
  const groupOf = (pid) => Number(fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[5]);
  const show = ({ pid, label, ...pane }) => ({ ...pane, ...(pid && { scroll: { viewport_rows: 39 } }) });
  const methods = {
    'session.snapshot': () => ({
      snapshot: {
        workspaces: state.workspaces,
        tabs: state.panes.map(({ tab_id, label }) => ({ tab_id, label })),
        panes: state.panes.map(show),
      },
    }),
    'workspace.create'({ label, cwd }) {
      state.workspaces.push({ workspace_id: `w${++lastWorkspace}`, label, last: 0 });
      return { root_pane: show(addPane(`w${lastWorkspace}`, undefined, cwd)) };
    },
    'layout.apply'({ tab_id, workspace_id, tab_label, root }) {
      const old = tab_id && find('tab_id', tab_id);
      const { pane_id } = addPane(old?.workspace_id ?? workspace_id, tab_label, root.cwd, root.command);
      if (old) close(old);
      return { layout: { root: { pane_id } } };
    },
    'tab.rename': ({ tab_id, label }) => void Object.assign(find('tab_id', tab_id), { label }),
    'pane.get': ({ pane_id }) => ({ pane: show(find('pane_id', pane_id)) }),
    'pane.close': ({ pane_id }) => close(find('pane_id', pane_id)),
    'pane.process_info'({ pane_id }) {
      const { pid } = find('pane_id', pane_id, true);
      return { process_info: { shell_pid: pid, foreground_process_group_id: groupOf(pid) } };
    },
    'pane.read'({ pane_id, lines }) {
      const rows = tmux(['capture-pane', '-pe', '-S', `${39 - lines}`, ...target(pane_id)]);
      return { read: { text: rows.trimEnd().replaceAll('\n', '\r\n') } };
    },
    'pane.send_input'({ pane_id, text, keys = [] }) {
      if (keys.some((key) => /^C-[^c]/.test(key))) throw 'invalid_key';
      if (text) tmux(['load-buffer', '-', ';', 'paste-buffer', '-prd', ...target(pane_id)], text);
      tmux(['send-keys', ...target(pane_id), ...keys.map((key) => key.replace('ctrl+', 'C-'))]);
    },
    'pane.report_agent'({ pane_id, state }) {
      find('pane_id', pane_id).agent_status = state;
    },
    'pane.report_agent_session'({ pane_id, agent, agent_session_id }) {
      find('pane_id', pane_id).agent_session = { agent, value: agent_session_id };
    },
    'notification.show': () => {},
  };

  function answer(line) {
    const { id, method, params } = JSON.parse(line);
    keepPanes(({ pid }) => !pid || fs.existsSync(`/proc/${pid}/fd/0`));
    try {
      if (!methods[method]) throw 'invalid_request';
      return { id, result: { type: 'ok', ...methods[method](params) } };
    } catch (code) {
      return { id, error: { code: `${code}`, message: `${code}` } };
    }
  }

  for (const pane of state.panes) {
    Object.assign(pane, { pid: undefined, terminal_id: `term_${process.pid}_${++terminals}` });
    const { agent, value } = pane.agent_session ?? {};
    const resume = () => {
      start(pane);
      methods['pane.send_input']({
        pane_id: pane.pane_id,
        text: `${agent} --resume ${value}`,
        keys: ['enter'],
      });
    };
    if (agent) setTimeout(resume, 750);
    else start(pane);
  }
  createServer((connection) => {
    connection.on('error', () => {});
    connection.once('data', (line) => connection.end(`${JSON.stringify(answer(line))}\n`));
  }).listen(socket);
  process.on('SIGTERM', () => {
    fs.writeFileSync(saved, JSON.stringify(state));
    fs.rmSync(socket);
    tmux(['kill-server']);
    process.exit();
  });
}
