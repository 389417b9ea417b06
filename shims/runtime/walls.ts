// Notes for a run that meets a wall without being told so by an error of ours.
import { bindOps, core } from "../internal/core.ts";
import type { Pipe } from "./pipe.ts";

const ops = bindOps<{
  op_watch_command_output(pipe: number, directory: string): void;
  op_explain_missing_file(path: string): void;
  op_explain_command_line(directory: string, line: string): void;
  op_explain_variable(name: string): void;
}>();

const VARIABLE_IN_COMMAND = /\$\{?(\w+)/g;
let unexplained = new Set<string>();

export function withholdVariables(names: string[]): void {
  unexplained = new Set(names);
}

/** For a variable that was asked for by name and is not there. */
export function explainMissingVariable(name: string): void {
  if (unexplained.delete(name)) ops.op_explain_variable(name);
}

export function watchCommand(text: string, directory: string, outputs: Pipe[]): void {
  for (const [, name] of text.matchAll(VARIABLE_IN_COMMAND)) explainMissingVariable(name);
  ops.op_explain_command_line(directory, text);
  for (const output of outputs) ops.op_watch_command_output(output.id, directory);
}

/** A path may be missing only because it is hidden, or because this is not the host's `/tmp`. */
export function explainMissingPath(path: string): void {
  ops.op_explain_missing_file(path);
}

export function explainMissingFile(thrown: unknown): void {
  if (!core.isNativeError(thrown)) return;
  const [code, path] = ["code", "path"].map((name) => Object.getOwnPropertyDescriptor(thrown, name)?.value);
  if (code === "ENOENT" && typeof path === "string") explainMissingPath(path);
}
