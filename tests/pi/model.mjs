// A scripted model on loopback, in OpenAI's chat format.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export class Model {
  /** Each is the text of an answer, or a list of tool calls, or a promise of either. */
  turns = [];
  lastRequest;
  #server = createServer(async (request, response) => {
    this.lastRequest = await json(request);
    const turn = (await this.turns.shift()) ?? "done";
    const asCall = ({ id, name, args }, index) => ({
      index,
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    });
    const isText = typeof turn === "string";
    const frame = (delta, finish_reason) =>
      `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(frame({ role: "assistant", ...(isText ? { content: turn } : { tool_calls: turn.map(asCall) }) }));
    response.end(`${frame({}, isText ? "stop" : "tool_calls")}data: [DONE]\n\n`);
  });

  /** Gives the contents of Pi's models.json. */
  async listen() {
    await once(this.#server.listen(0, "127.0.0.1").unref(), "listening");
    const baseUrl = `http://127.0.0.1:${this.#server.address().port}/v1`;
    // So large that Pi never compacts.
    const models = [{ id: "model", input: ["text", "image"], contextWindow: 10_000_000 }];
    return { providers: { scripted: { baseUrl, api: "openai-completions", apiKey: "unused", models } } };
  }

  get description() {
    return this.lastRequest.tools.find((tool) => tool.function.name === "run_code")?.function.description;
  }

  get toolNames() {
    return this.lastRequest.tools.map((tool) => tool.function.name);
  }

  /** With what Pi has changed in it since. */
  get systemPrompt() {
    const instructions = this.lastRequest.messages.filter(({ role }) => role === "system" || role === "developer");
    return instructions.map(({ content }) => content).join("\n");
  }

  /** All that it has heard in the user's name, a text for each message. */
  get heard() {
    const textOf = (content) => (Array.isArray(content) ? content.map(({ text }) => text).join("") : content);
    return this.lastRequest.messages.filter(({ role }) => role === "user").map(({ content }) => textOf(content));
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
