#!/.sprite/bin/node
// A Sprite's own command line, over /.sprite/api.sock.
import { spawnSync } from "node:child_process";
import { request } from "node:http";
import { parseArgs } from "node:util";

const SOCKET = "/.sprite/api.sock";
const CURL_HTTP_ERROR = 22;

const [group, ...rest] = process.argv.slice(2);
if (group === "curl") {
  const args = rest.map((argument) => argument.replace(/^\/v1\//, "http://sprite/v1/"));
  process.exit(spawnSync("curl", ["-sSf", "--unix-socket", SOCKET, ...args], { stdio: "inherit" }).status);
}

const texts = ["comment", "cmd", "args", "env", "dir", "needs", "http-port", "duration"];
const options = {
  ...Object.fromEntries(texts.map((name) => [name, { type: "string" }])),
  "no-stream": { type: "boolean" },
};
const { values, positionals } = parseArgs({ args: rest, options, allowPositionals: true, strict: false });
const [verb, name, signal] = positionals;
const service = `/services/${encodeURIComponent(name)}`;
const watch = `?duration=${values["no-stream"] ? "0" : (values.duration ?? "5s")}`;
const definition = {
  cmd: values.cmd,
  args: values.args?.split(","),
  env: values.env && Object.fromEntries(values.env.split(",").map((entry) => entry.split(/=(.*)/s, 2))),
  dir: values.dir,
  needs: values.needs?.split(","),
  http_port: values["http-port"] && Number(values["http-port"]),
};
const calls = {
  "checkpoints create": ["POST", "/checkpoint", { comment: values.comment }],
  "checkpoints list": ["GET", "/checkpoints"],
  "checkpoints restore": ["POST", `/checkpoints/${encodeURIComponent(name)}/restore`],
  "services list": ["GET", "/services"],
  "services get": ["GET", service],
  "services create": ["PUT", service + watch, definition],
  "services start": ["POST", `${service}/start${watch}`],
  "services restart": ["POST", `${service}/restart${watch}`],
  "services stop": ["POST", `${service}/stop`],
  "services delete": ["DELETE", service],
  "services signal": ["POST", "/services/signal", { name, signal }],
};

const [method, path, body] = calls[`${group} ${verb}`] ?? [];
if (!method) {
  console.error(`usage: sprite-env curl | ${Object.keys(calls).join(" | ")}`);
  process.exit(2);
}
request({ socketPath: SOCKET, host: "sprite", method, path: `/v1${path}`, agent: false }, (response) => {
  if (response.statusCode < 400) return response.pipe(process.stdout);
  console.error(`curl: (${CURL_HTTP_ERROR}) The requested URL returned error: ${response.statusCode}`);
  process.exit(CURL_HTTP_ERROR);
}).end(body && JSON.stringify(body));
