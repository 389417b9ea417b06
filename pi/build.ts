// Builds the binary from the checkout, in the background.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, existsSync } from "node:fs";
import { copyFile, mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { buildDirectory, NAME, PACKAGE_ROOT, PLATFORM_PACKAGE } from "./binary.ts";
import { messageOf } from "./text.ts";

const REPORTED_LINES = 6;

export interface BuildWatcher {
  progress(text: string): void;
  finished(failure: string | undefined): void;
}

class Build {
  /** The current session. A build goes on through `/new` and `/fork`. */
  watcher: BuildWatcher | undefined;
  /** This is set while a build runs. */
  progress: string | undefined;
  #make: ChildProcess | undefined;

  get isPossible(): boolean {
    return process.platform === "linux" && existsSync(join(PACKAGE_ROOT, "Makefile"));
  }

  /** Why there is no binary, and what to do. */
  get advice(): string {
    if (process.platform !== "linux") return `${NAME} runs only on Linux. Use the other tools.`;
    if (this.progress) return `the ${NAME} binary is being built (${this.progress}). Use the other tools meanwhile.`;
    const remedy = this.isPossible ? "build it with /run-code build" : `install the package ${PLATFORM_PACKAGE}`;
    return `the ${NAME} binary is missing. The user can ${remedy}, put it on the PATH, or name it in PI_RUN_CODE_BIN. Use the other tools meanwhile.`;
  }

  start(): void {
    if (this.progress) return;
    this.#report("starting");
    const finish = (failure?: string) => {
      this.progress = this.#make = undefined;
      this.watcher?.finished(failure);
    };
    this.#run().then(
      () => finish(),
      (error) => finish(messageOf(error)),
    );
  }

  /** The next build goes on from where this one was. */
  stop(): void {
    const make = this.#make;
    if (make?.pid && make.exitCode === null && make.signalCode === null) process.kill(-make.pid);
  }

  #report(progress: string): void {
    this.progress = progress;
    this.watcher?.progress(progress);
  }

  async #run(): Promise<void> {
    const directory = buildDirectory();
    const [target, logFile, binary] = ["target", "build.log", NAME].map((name) => join(directory, name));
    await mkdir(directory, { recursive: true });
    const log = createWriteStream(logFile);
    await once(log, "open");
    log.on("error", () => {});
    const cargo = { CARGO_TARGET_DIR: target, CARGO_TERM_PROGRESS_WHEN: "always", CARGO_TERM_PROGRESS_WIDTH: "80" };
    const env = { ...process.env, ...cargo };
    // In a process group of its own, so that `stop` reaches the compilers.
    const make = spawn("make", ["build"], {
      cwd: PACKAGE_ROOT,
      env,
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.#make = make;

    let lastLines: string[] = [];
    const read = (chunk: string) => {
      log.write(chunk);
      for (const line of stripVTControlCharacters(chunk).split(/[\r\n]/)) {
        const count = /Building \[.*\] (\d+\/\d+)/.exec(line)?.[1];
        if (count) this.#report(`${count} steps`);
        else if (line.trim()) lastLines = [...lastLines, line].slice(-REPORTED_LINES);
      }
    };
    for (const output of [make.stdout, make.stderr]) output.setEncoding("utf8").on("data", read);
    const [status] = await once(make, "close").finally(() => log.end());
    if (status !== 0) throw new Error(`${lastLines.join("\n")}\nThe whole output is in ${logFile}`);

    // By renaming, since the old binary may be running.
    await copyFile(join(target, "release", NAME), `${binary}.new`);
    await rename(`${binary}.new`, binary);
  }
}

export const build = new Build();
