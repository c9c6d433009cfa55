// The three streaming APIs that the agents speak. Each reads a request, and words a reply as server-sent events:
// whole, or as an opening, any number of pieces, and a closing.

const textOf = (content) =>
  typeof content === 'string' ? content : (content ?? []).map(({ text = '' }) => text).join('\n');

/** What a user has said since the model last spoke. */
function unanswered(messages) {
  const last = messages.findLastIndex(({ role, type }) => role === 'assistant' || type === 'function_call');
  const said = messages.slice(last + 1).filter(({ role }) => role === 'user' || role === 'developer');
  return said.map(({ content }) => textOf(content)).join('\n');
}

const event = (type, fields = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;

const chunk = (id, delta, finish_reason = null) =>
  `data: ${JSON.stringify({ id, object: 'chat.completion.chunk', created: 0, model: 'm', choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

const chatCompletions = {
  opening: (id) => [chunk(id, { role: 'assistant', content: '' })],
  piece: (id, content) => chunk(id, { content }),
  closing: (id) => [chunk(id, {}, 'stop'), 'data: [DONE]\n\n'],
  read: ({ messages, tools = [] }) => ({
    text: unanswered(messages),
    tools: tools.map((tool) => tool.function),
  }),
  word(id, { text, call }) {
    const tool_calls = call && [
      {
        index: 0,
        id,
        type: 'function',
        function: { name: call.name, arguments: JSON.stringify(call.input) },
      },
    ];
    return [
      chunk(id, { role: 'assistant', content: text, tool_calls }),
      chunk(id, {}, call ? 'tool_calls' : 'stop'),
      'data: [DONE]\n\n',
    ];
  },
};

const said = (text) => ({ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] });

const responses = {
  opening: (id) => [
    event('response.created', { response: { id } }),
    event('response.output_item.added', { output_index: 0, item: said('') }),
  ],
  piece: (_id, delta) => event('response.output_text.delta', { output_index: 0, delta }),
  closing: (id) => responses.word(id, { text: 'Finished.' }).slice(1),
  read: ({ input, tools = [] }) => ({ text: unanswered(input), tools }),
  word(id, { text, call }) {
    const item = call
      ? { type: 'function_call', call_id: id, name: call.name, arguments: JSON.stringify(call.input) }
      : said(text);
    return [
      event('response.created', { response: { id } }),
      event('response.output_item.done', { output_index: 0, item }),
      event('response.completed', { response: { id } }),
    ];
  },
};

const messages = {
  opening: (id) => messages.word(id, { text: '' }).slice(0, 2),
  piece: (id, text) => messages.word(id, { text })[2],
  closing: (id) => messages.word(id, { text: '' }).slice(3),
  read: ({ messages, tools = [] }) => ({
    text: unanswered(messages),
    tools: tools.map(({ name, input_schema }) => ({ name, parameters: input_schema })),
  }),
  word(id, { text, call }) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const [content_block, delta] = call
      ? [
          { type: 'tool_use', id, name: call.name, input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify(call.input) },
        ]
      : [
          { type: 'text', text: '' },
          { type: 'text_delta', text },
        ];
    return [
      event('message_start', { message: { id, type: 'message', role: 'assistant', content: [], usage } }),
      event('content_block_start', { index: 0, content_block }),
      event('content_block_delta', { index: 0, delta }),
      event('content_block_stop', { index: 0 }),
      event('message_delta', { delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage }),
      event('message_stop'),
    ];
  },
};

export const DIALECTS = {
  '/v1/chat/completions': chatCompletions,
  '/v1/responses': responses,
  '/v1/messages': messages,
};
