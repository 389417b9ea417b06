// Runs as a snippet, where commands are the environment's.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

/** How long a background process that holds the output open may keep the call waiting: in silence, and in all. */
const SILENCE_MS = 1000;
const LINGER_MS = 3000;
const CUT_SHORT =
  "\n[A background process was still writing, and ends with this call. A server needs to be a service.]\n";

export async function exec(
  { command, isLogin }: { command: string; isLogin: boolean },
  send: (base64: string) => Promise<void>,
) {
  const bash = `exec bash ${isLogin ? "-lc" : "-c"} "$1"`;
  // Merged at the source, which keeps the two streams in order.
  const script = `exec 2>&1; command -v bash >/dev/null && ${bash}; exec sh -c "$1"`;
  const child = spawn("sh", ["-c", script, "sh", command], { stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit") as Promise<[number | null, NodeJS.Signals]>;
  const silence = () => exited.then(() => sleep(SILENCE_MS, undefined));
  let deadline = Infinity;
  child.on("exit", () => {
    deadline = Date.now() + LINGER_MS;
  });

  const chunks: AsyncIterator<Buffer> = child.stdout[Symbol.asyncIterator]();
  for (;;) {
    const next = await Promise.race([chunks.next(), silence()]);
    if (!next || next.done) break;
    await send(next.value.toString("base64"));
    if (Date.now() < deadline) continue;
    await send(Buffer.from(CUT_SHORT).toString("base64"));
    break;
  }
  const [code, signal] = await exited;
  return code ?? 128 + constants.signals[signal];
}
