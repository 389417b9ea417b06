// Starts and steers the stand-in from a Node test. README.md describes the actions and faults.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export async function startStandIn({ documented = false } = {}) {
  const program = fileURLToPath(new URL("stand-in", import.meta.url));
  const child = spawn(program, documented ? ["--documented"] : [], { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  if (!line) throw new Error("the Sprites stand-in did not start; see its standard error");
  const { url, token, control: controlUrl } = JSON.parse(line);
  const headers = { authorization: `Bearer ${token}` };

  async function control(action, body = {}) {
    const response = await fetch(`${controlUrl}/${action}`, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    return (await response.json()).result;
  }

  /** One call of the API, with a path like `/v1/sprites`. Gives `{ status, text }`. */
  async function api(method, path, body) {
    const options = { method, headers: { ...headers, connection: "close" }, body: body && JSON.stringify(body) };
    const response = await fetch(url + path, options);
    return { status: response.status, text: await response.text() };
  }

  async function create(name) {
    const { status, text } = await api("POST", "/v1/sprites", { name });
    if (status !== 201) throw new Error(text);
  }

  /** Runs a script in a Sprite, past all faults, and gives `{ status, stdout, stderr }`. */
  const sh = (sprite, script) => control("sh", { sprite, script });

  async function stop() {
    child.stdin.end();
    await ended;
  }

  const fault = (name, options) => control("fault", { name, ...options });
  return { url, token, pid: child.pid, api, control, create, fault, sh, stop };
}
