// Builds the binary from the checkout.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, existsSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { buildDirectory, NAME, PACKAGE_ROOT } from "./binary.ts";

const REPORTED_LINES = 6;

export function canCompile(): boolean {
  return process.platform === "linux" && existsSync(join(PACKAGE_ROOT, "Makefile"));
}

/** Gives the binary. After an abort, the next build goes on from where this one was. */
export async function compile(signal: AbortSignal, progress: (text: string) => void): Promise<string> {
  const [target, logFile] = ["target", "build.log"].map((name) => join(buildDirectory(), name));
  const log = createWriteStream(logFile);
  await once(log, "open");
  log.on("error", () => {});
  signal.throwIfAborted();
  const cargo = { CARGO_TARGET_DIR: target, CARGO_TERM_PROGRESS_WHEN: "always", CARGO_TERM_PROGRESS_WIDTH: "80" };
  // In a process group of its own, so that an abort reaches the compilers.
  const make = spawn("make", ["build"], {
    cwd: PACKAGE_ROOT,
    env: { ...process.env, ...cargo },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  signal.addEventListener("abort", () => {
    if (make.pid && make.exitCode === null && make.signalCode === null) process.kill(-make.pid);
  });

  let lastLines: string[] = [];
  const read = (chunk: string) => {
    log.write(chunk);
    for (const line of stripVTControlCharacters(chunk).split(/[\r\n]/)) {
      const count = /Building \[.*\] (\d+\/\d+)/.exec(line)?.[1];
      if (count) progress(`${count} steps`);
      else if (line.trim()) lastLines = [...lastLines, line].slice(-REPORTED_LINES);
    }
  };
  for (const output of [make.stdout, make.stderr]) output.setEncoding("utf8").on("data", read);
  const [status] = await once(make, "close")
    .catch((error) => {
      throw new Error(`cannot start make (${error.code}). Install it, and run /run-code build.`);
    })
    .finally(() => log.end());
  if (status !== 0) throw new Error(`${lastLines.join("\n")}\nThe whole output is in ${logFile}`);
  return join(target, "release", NAME);
}
