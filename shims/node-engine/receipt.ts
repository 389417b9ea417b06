// Watches Node's own modules, to fill in the receipt. What a native addon or a worker thread does is not seen.
import childProcess, { type ChildProcess } from "node:child_process";
import fs from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { trackCommand } from "../runtime/pending.ts";
import { intercept, opensToWrite } from "./intercept.ts";
import { callOp } from "./lane.ts";

type Ending = { status?: number | null; signal?: NodeJS.Signals | null };

let nextLabel: string | undefined;
let commands = 0;
let pendingCalls = 0;

/** Says whether a file is being changed or read whole. Node lists no resource for some of those steps. */
export const hasPendingFileWork = (): boolean => pendingCalls > 0;

function reportPath(op: "written" | "removed", path: unknown): void {
  if (path instanceof URL) callOp(op, fileURLToPath(path));
  else if (typeof path === "string" || Buffer.isBuffer(path)) callOp(op, resolve(`${path}`));
}

const FILE_EFFECTS: [names: string, report: (args: unknown[]) => void][] = [
  ["writeFile appendFile truncate mkdir", ([path]) => reportPath("written", path)],
  ["copyFile cp link symlink rename", ([, path]) => reportPath("written", path)],
  ["rm rmdir unlink rename", ([path]) => reportPath("removed", path)],
  ["open", ([path, flags]) => opensToWrite(flags) && reportPath("written", path)],
];

function watchFiles(name: string, report?: (args: unknown[]) => void): void {
  const reporting = (args: unknown[]) => (result: unknown) => {
    report?.(args);
    return result;
  };
  if (report) intercept(fs, `${name}Sync`, (call, args) => reporting(args)(call(...args)));
  intercept(fs.promises, name, (call, args) => {
    const change = call(...args) as Promise<unknown>;
    pendingCalls++;
    return change.then(reporting(args)).finally(() => pendingCalls--);
  });
  intercept(fs, name, (call, args) => {
    const callback = args.at(-1);
    if (typeof callback !== "function") return call(...args);
    const result = call(...args.slice(0, -1), (error: unknown, ...results: unknown[]) => {
      pendingCalls--;
      if (!error) report?.(args);
      callback(error, ...results);
    });
    pendingCalls++;
    return result;
  });
}

/** Gives the command that `start` starts a name of its own in the receipt. */
export function labelled<T>(label: string, start: () => T): T {
  nextLabel = label;
  try {
    return start();
  } finally {
    nextLabel = undefined;
  }
}

function commandStarted(words: unknown[]): (ending: Ending) => void {
  const id = ++commands;
  callOp("command_started", id, nextLabel ?? words.join(" "));
  return ({ status, signal }) =>
    callOp("command_exited", id, signal ? { signal: constants.signals[signal] } : { code: status ?? 0 });
}

function watchCommands(): void {
  intercept(childProcess.ChildProcess.prototype, "spawn", (call, args, self) => {
    const [child, result] = [self as ChildProcess, call(...args)];
    if (child.pid === undefined) return result;
    const ended = commandStarted(Reflect.get(Object(args[0]), "shell") ? child.spawnargs.slice(-1) : child.spawnargs);
    child.once(
      "close",
      trackCommand(() => Reflect.get(child, "_handle")?.hasRef() ?? true),
    );
    child.once("exit", (status, signal) => ended({ status, signal }));
    return result;
  });
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    intercept(childProcess, name, (call, args) => {
      const report = (ending: Ending) => commandStarted([args[0], ...(Array.isArray(args[1]) ? args[1] : [])])(ending);
      const reportIfStarted = (ending: Ending & { pid?: number }) => ending.pid && report(ending);
      try {
        const result = call(...args);
        if (name === "spawnSync") reportIfStarted(Object(result));
        else report({ status: 0 });
        return result;
      } catch (error) {
        reportIfStarted(Object(error));
        throw error;
      }
    });
  }
}

export function watchHosts(): void {
  intercept(Socket.prototype, "connect", (call, args, self) => {
    const socket = self as Socket & { _host?: string | null };
    socket.once("connect", () => {
      const host = socket._host ?? socket.remoteAddress;
      if (host) callOp("contacted", `${host.includes(":") ? `[${host}]` : host}:${socket.remotePort}`);
    });
    return call(...args);
  });
}

// As this loads, since the fs-extra in zx keeps the functions that it finds.
for (const [names, report] of FILE_EFFECTS) for (const name of names.split(" ")) watchFiles(name, report);
for (const name of ["readFile", "readdir"]) watchFiles(name);
watchCommands();
