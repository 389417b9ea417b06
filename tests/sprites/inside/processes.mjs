import { execFileSync, spawn } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, statSync, unlinkSync } from "node:fs";
import { Socket } from "node:net";
import { constants as system } from "node:os";
import { Refusal } from "../http.mjs";

export const HOME = "/home/sprite";
export const ENVIRONMENT = { HOME, PATH: process.env.SPRITE_PATH, USER: "sprite", SHELL: "/bin/bash", LANG: "C.UTF-8" };

const fifos = [];

/** Node gives a child sockets, on which `/dev/stdout` cannot be opened. A Sprite gives it pipes. */
function pipe() {
  if (fifos.length === 0) {
    const directory = mkdtempSync("/.sprite/pipes-");
    fifos.push(...Array.from({ length: 300 }, (_, index) => `${directory}/${index}`));
    execFileSync("mkfifo", fifos);
  }
  const path = fifos.pop();
  const both = openSync(path, constants.O_RDWR);
  const ends = { read: openSync(path, constants.O_RDONLY), write: openSync(path, constants.O_WRONLY) };
  closeSync(both);
  unlinkSync(path);
  return ends;
}

/** Starts a program in a session of its own. A missing directory is ignored, as the service does. */
export function start(path, args, { argv0, env, dir }) {
  const cwd = dir && statSync(dir, { throwIfNoEntry: false })?.isDirectory() ? dir : HOME;
  const [input, output, errors] = [pipe(), pipe(), pipe()];
  const stdio = [input.read, output.write, errors.write];
  const child = spawn(path, args, { argv0, cwd, env, stdio, detached: true });
  for (const descriptor of stdio) closeSync(descriptor);
  const open = (fd, writable) => new Socket({ fd, readable: !writable, writable }).on("error", () => {});
  const stdin = open(input.write, true);
  const status = new Promise((resolve) => {
    child.on("error", () => resolve(127));
    child.on("exit", (code, signal) => resolve(code ?? 128 + system.signals[signal]));
  });
  status.then(() => stdin.destroy());
  return { child, cwd, status, stdin, stdout: open(output.read, false), stderr: open(errors.read, false) };
}

/** Takes `TERM` and `SIGTERM` alike. */
export function signalName(name) {
  const full = `SIG${String(name).replace(/^SIG/, "")}`;
  if (!(full in system.signals)) throw new Refusal(400, `unknown signal ${name}`);
  return full;
}
