// A scripted model on loopback. It looks `run_code` up, calls it once, and keeps the result as the client hands it over.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const [SEARCH_ID, ID] = ["call_search", "call_run"];
const parts = (content) => (typeof content === "string" ? [{ text: content }] : content);
const textOf = (content) => content.flatMap((part) => part.text ?? []).join("\n");

/** Anthropic's Messages API, which Claude Code speaks. */
const messages = {
  call(request, input) {
    const tool = request.tools?.find(({ name }) => name.endsWith("run_code"));
    if (tool) return { type: "tool_use", id: ID, name: tool.name, input };
    if (request.messages.some(({ role }) => role === "assistant")) return;
    return { type: "tool_use", id: SEARCH_ID, name: "ToolSearch", input: { query: "run_code" } };
  },
  result(request) {
    const result = request.messages.flatMap(({ content }) => parts(content)).find((part) => part.tool_use_id === ID);
    if (!result) return;
    const content = parts(result.content);
    const sources = content.filter(({ type }) => type === "image").map(({ source }) => source);
    const images = sources.map(({ media_type, data }) => `data:${media_type};base64,${data}`);
    return { text: textOf(content), images, isError: result.is_error === true };
  },
  events(call) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
      : { type: "text_delta", text: "Done." };
    return [
      { type: "message_start", message: { id: `msg_${crypto.randomUUID()}`, role: "assistant", content: [], usage } },
      {
        type: "content_block_start",
        index: 0,
        content_block: call ? { ...call, input: {} } : { type: "text", text: "" },
      },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

/** Codex's newer models reach tools only from a script. This one passes on the whole result, and nothing twice. */
const script = (input) => `// @exec: {"yield_time_ms": 80000}
const { content, ...rest } = await tools.mcp__run_code__run_code(${JSON.stringify(input)});
for (const part of content) part.type === "image" ? image(part) : text(part.text);
text(rest);`;

/** OpenAI's Responses API, which Codex speaks. */
const responses = {
  call(request, input) {
    const tools = [request, ...request.input].flatMap((item) => item.tools ?? []);
    const spaceOf = (wanted) => tools.find((space) => space.tools?.some(({ name }) => name === wanted))?.name;
    if (spaceOf("exec")) return { type: "custom_tool_call", call_id: ID, name: "exec", input: script(input) };
    const namespace = spaceOf("run_code");
    if (namespace)
      return { type: "function_call", call_id: ID, namespace, name: "run_code", arguments: JSON.stringify(input) };
    if (request.input.some((item) => item.call_id === SEARCH_ID)) return;
    return { type: "tool_search_call", call_id: SEARCH_ID, execution: "client", arguments: { query: "run_code" } };
  },
  result(request) {
    const result = request.input.find((item) => item.call_id === ID && item.output !== undefined);
    if (!result) return;
    const content = parts(result.output);
    return { text: textOf(content), images: content.flatMap((part) => part.image_url ?? []) };
  },
  events: (call) => [
    { type: "response.created", response: { id: "response" } },
    {
      type: "response.output_item.done",
      item: call ?? { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] },
    },
    { type: "response.completed", response: { id: "response" } },
  ],
};

const APIS = { "/v1/messages": messages, "/v1/responses": responses };

export async function startModel(code) {
  const server = createServer(async (incoming, response) => {
    const api = APIS[incoming.url.split("?")[0]];
    if (!api || incoming.method !== "POST") return response.writeHead(404).end();
    const request = await json(incoming);
    model.result ??= api.result(request);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api.events(model.result ? undefined : api.call(request, { code }))) {
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = {
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  return model;
}
