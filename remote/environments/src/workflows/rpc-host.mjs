// Runs in the environment: one `pi --mode rpc`, behind GET /health, POST /rpc and GET /events.
// It ends when Pi does, and the service manager starts both again.
import { spawn } from "node:child_process";
import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";

const MAX_COMMAND_BYTES = 1024 * 1024;
const MAX_UNREAD_EVENT_BYTES = 16 * 1024 * 1024;
const ANSWER_MS = 30_000;
const KEEP_ALIVE_MS = 15_000;

// Pi's commands are not to see the secret, nor take our port for theirs.
const { PORT, HTTP_PORT, PI_COMMAND, RPC_SECRET, ...env } = process.env;
if (HTTP_PORT && !RPC_SECRET) throw new Error("HTTP_PORT needs RPC_SECRET");

const waiting = new Map();
const listeners = new Set();
let pi;

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

function broadcast(text) {
  for (const listener of listeners) {
    if (listener.writableLength > MAX_UNREAD_EVENT_BYTES) listener.destroy();
    else listener.write(text);
  }
}

function receive(line) {
  let message;
  try {
    message = JSON.parse(line);
  } catch {
    message = { type: "host_error", error: "Pi wrote a line that is not JSON", line: line.slice(0, 2000) };
  }
  const answer = message?.type === "response" && waiting.get(message.id);
  if (answer) answer(message);
  else broadcast(`data: ${JSON.stringify(message)}\n\n`);
}

function startPi() {
  const options = ["--mode", "rpc", "--session-dir", join(homedir(), ".pi/sessions"), "--continue"];
  env.PATH = `${env.PATH}:${join(homedir(), ".local/bin")}`;
  pi = spawn("sh", ["-c", `exec ${PI_COMMAND} "$@"`, "sh", ...options], { env, stdio: ["pipe", "pipe", "inherit"] });
  let unfinished = "";
  // Not readline, which also breaks lines at U+2028.
  pi.stdout.setEncoding("utf8").on("data", (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.trim()) receive(line);
  });
  pi.stdin.on("error", () => {});
  pi.on("exit", (code, signal) => {
    console.error(`Pi ended with ${signal ?? `status ${code}`}`);
    process.exit(code || 1);
  });
}

const digest = (text) => createHash("sha256").update(text).digest();

function admit({ headers }) {
  if (RPC_SECRET && !timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${RPC_SECRET}`))) {
    throw new Refusal(401, "this needs the header Authorization: Bearer <secret>");
  }
  // A browser marks what a page sends. A page whose own name resolves to loopback shows in Host.
  const isFromPage = "origin" in headers || (headers["sec-fetch-site"] ?? "none") !== "none";
  const isForLoopback = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i.test(headers.host ?? "");
  if (isFromPage || !(RPC_SECRET || isForLoopback)) {
    throw new Refusal(403, "requests from web pages are refused; call 127.0.0.1 from a program, with no Origin");
  }
}

async function readCommand(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MAX_COMMAND_BYTES) throw new Refusal(413, "a command may have 1 MiB at most");
    chunks.push(chunk);
  }
  try {
    const command = JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
    if (typeof command.type === "string" && typeof (command.id ?? "") !== "object") return command;
  } catch {}
  throw new Refusal(400, 'the body must be one JSON command, such as {"type":"get_state"}');
}

async function ask(command) {
  command.id ??= `http-${randomUUID()}`;
  if (command.type === "extension_ui_response") {
    // Pi does not answer an answer.
    pi.stdin.write(`${JSON.stringify(command)}\n`);
    return { type: "response", id: command.id, command: command.type, success: true };
  }
  if (waiting.has(command.id)) throw new Refusal(400, "a command with this id is still waiting for its answer");
  let timer;
  try {
    return await new Promise((resolve, reject) => {
      waiting.set(command.id, resolve);
      timer = setTimeout(reject, ANSWER_MS, new Refusal(400, "no answer from Pi in 30 s; it may yet come on /events"));
      pi.stdin.write(`${JSON.stringify(command)}\n`);
    });
  } finally {
    clearTimeout(timer);
    waiting.delete(command.id);
  }
}

async function serve(request, response) {
  const reply = (status, body) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  try {
    admit(request);
    const route = `${request.method} ${request.url.split("?")[0]}`;
    if (route === "GET /health") return reply(200, { ok: true, piPid: pi.pid });
    if (route === "POST /rpc") return reply(200, await ask(await readCommand(request)));
    if (route !== "GET /events") throw new Refusal(404, "there are GET /health, POST /rpc and GET /events");
    response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" });
    response.write(": connected\n\n");
    listeners.add(response.on("close", () => listeners.delete(response)));
  } catch (error) {
    request.resume();
    reply(error.status ?? 500, { error: error.message });
  }
}

startPi();
process.on("exit", () => pi.kill());
process.on("SIGTERM", () => process.exit(0));
setInterval(broadcast, KEEP_ALIVE_MS, ": still here\n\n");
if (HTTP_PORT) await once(createServer(serve).listen(Number(HTTP_PORT)), "listening");
if (PORT !== HTTP_PORT) await once(createServer(serve).listen(Number(PORT), "127.0.0.1"), "listening");
console.log(`listening on port ${PORT}`);
