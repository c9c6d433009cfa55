// A scripted model. It obeys these lines of a brief, and works through its inbox when it is told to:
//   run: SHELL        one call of the agent's shell tool
//   call: TOOL JSON   one call of any tool
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { DIALECTS } from './dialects.ts';

const WORK_THROUGH_INBOX = `for m in "$FM_TASK_INBOX"/*.msg; do test -f "$m" || continue; sed -n 's/^run: //p' "$m" | sh; mv "$m" "$FM_TASK_INBOX/handled/"; done`;

/**
 * `requests` lists those that belong to a turn. While `silent` is set they get no answer, and count as `held`.
 * `before` sees every request first. It can keep one waiting, or return the reply: an HTTP status, one of FAILURES,
 * `{ text }`, `{ run }`, `{ call }`, or `{ pieces }` for an answer that is streamed as that iterator yields.
 * `calls` are tool calls to answer with first, whatever is asked.
 */
export async function startModel(t) {
  const model = { url: '', requests: [], silent: false, held: 0, calls: [], before: (_request) => undefined };
  const server = createServer(async (request, response) => {
    const dialect = request.method === 'POST' && DIALECTS[new URL(request.url, model.url).pathname];
    const body = dialect && (await json(request).catch(() => undefined));
    if (!body) return response.writeHead(404).end('{}');
    const { text, tools } = dialect.read(body);
    // An agent also asks for titles and summaries. Most offer no shell then.
    const offered = /<recap>|ultra-short dashboard line/.test(text) ? [] : tools;
    const shell = offered.find(({ name }) => /^(bash|exec_command|run_terminal_command)$/i.test(name));
    if (shell) model.requests.push({ text, body, at: Date.now() });
    if (shell && model.silent) return model.held++;
    const given = await model.before({ text, body, isTurn: shell !== undefined });
    const reply = typeof given === 'number' ? failure(given) : given || {};
    if (reply.status) {
      const headers = { 'content-type': 'application/json', ...reply.headers };
      return response
        .writeHead(reply.status, headers)
        .end(JSON.stringify({ type: 'error', error: reply.error }));
    }
    const id = `call_${model.requests.length}`;
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    if (reply.pieces) {
      response.write(dialect.opening(id).join(''));
      for await (const piece of reply.pieces) response.write(dialect.piece(id, piece));
      return response.end(dialect.closing(id).join(''));
    }
    const scripted = () => shell && (model.calls.shift() ?? chooseCall(withBrief(text), shell));
    const call = reply.run
      ? shellCall(shell, reply.run)
      : reply.text
        ? undefined
        : (reply.call ?? scripted());
    return response.end(dialect.word(id, call ? { call } : { text: reply.text ?? 'Finished.' }).join(''));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  model.url = `http://127.0.0.1:${server.address().port}`;
  return model;
}

/** Keeps the requests that `chosen` picks waiting, until `release` is called. */
export function hold(model, chosen) {
  const earlier = model.before;
  const gate = { count: 0, release() {} };
  const released = new Promise((resolve) => Object.assign(gate, { release: resolve }));
  model.before = async (request) => {
    if (chosen(request) && ++gate.count) await released;
    return earlier(request);
  };
  return gate;
}

function failure(status, error = {}, headers = {}) {
  const types = {
    400: 'invalid_request_error',
    401: 'authentication_error',
    429: 'rate_limit_error',
    529: 'overloaded_error',
  };
  return {
    status,
    headers,
    error: { type: types[status] ?? 'api_error', message: 'a scripted failure', ...error },
  };
}

/** As the providers word them. */
export const FAILURES = {
  usageLimit(resetMs) {
    const reset = Math.ceil(resetMs / 1000);
    return failure(
      429,
      { type: 'usage_limit_reached', message: 'The usage limit has been reached', resets_at: reset },
      {
        'anthropic-ratelimit-unified-status': 'rejected',
        'anthropic-ratelimit-unified-reset': reset,
        'anthropic-ratelimit-unified-representative-claim': 'five_hour',
        'x-codex-primary-used-percent': 100,
        'x-codex-primary-reset-at': reset,
      },
    );
  },
  retryAfter: (seconds) => failure(429, {}, { 'retry-after': seconds }),
  contextFull: () =>
    failure(400, {
      code: 'context_length_exceeded',
      message: 'prompt is too long: 250000 tokens > 200000 maximum',
    }),
};

function withBrief(text) {
  const [, path] = /Read the (?:brief|note) at (.+) and follow it/.exec(text) ?? [];
  return path ? `${readFileSync(path)}\n${text}` : text;
}

function chooseCall(text, shell) {
  if (/instruction waiting|Instructions are waiting/.test(text)) return shellCall(shell, WORK_THROUGH_INBOX);
  // A successor sees the earlier worker's brief, and does not do that work again.
  if (text.includes('## Progress note')) return undefined;
  const [, name, input] = /^call: (\w+) (.*)$/m.exec(text) ?? [];
  if (name) return { name, input: JSON.parse(input) };
  const [, command] = /^run: (.*)$/m.exec(text) ?? [];
  return command && shellCall(shell, command);
}

function shellCall({ name, parameters }, command) {
  const described = (parameters.required ?? []).map((field) => [field, 'a scripted step']);
  const field = parameters.properties.cmd ? 'cmd' : 'command';
  return { name, input: { ...Object.fromEntries(described), [field]: command } };
}
