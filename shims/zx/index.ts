// zx 8 as snippets get it: evaluated in the snapshot, mended from outside, and pointed at each run.
import { providePackage } from "../internal/bundled-packages.ts";
import { defineGlobals, defineLazy } from "../internal/globals.ts";
import { sendSignal, signalNumber } from "../node/child_process/signals.ts";
import process from "../node/process/index.ts";
import { remote } from "../runtime/remote.ts";
import { callerLocation } from "../runtime/stack.ts";
import { mendFlow } from "./flow.ts";
import { glob } from "./glob.ts";
import { mendOutput } from "./output.ts";
import { findProgram } from "./programs.ts";
import { quoteForPosix } from "./quoting.ts";
import { $ } from "./slips.ts";
import { mendCommands } from "./spawn.ts";
import { zx } from "./zx.ts";

const { cd, within, nothrow, quiet, retry, sleep, chalk, which, quote, os, path, fs, defaults } = zx;
defineGlobals({ $, cd, within, nothrow, quiet, retry, sleep, chalk, which, quote, glob, os, path, fs });

mendCommands();
mendFlow();
mendOutput();
zx.Fail.getCallerLocation = callerLocation;

/** zx's own runs `ps`, which need not be there. */
async function kill(pid: number | `${number}`, signal = $.killSignal ?? "SIGTERM"): Promise<void> {
  if (!/^\d+$/.test(`${pid}`)) throw new zx.Fail(`Invalid pid: ${pid}`);
  $.log({ kind: "kill", pid, signal, verbose: !$.quiet && $.verbose });
  sendSignal(Number(pid), signalNumber(signal), { tree: true });
}
defaults.kill = kill;

let exported: typeof zx | undefined;

function zxExports(): typeof zx {
  if (!exported) zx.updateArgv();
  exported ??= Object.defineProperty({ ...zx, $, kill, glob, globby: glob }, "__esModule", { value: true });
  return exported;
}

providePackage("zx", zxExports);
providePackage("zx/core", zxExports);
providePackage("zx/globals", () => {
  defineGlobals({ ...zxExports(), fetch: globalThis.fetch });
  return {};
});

const DIRECTORY = Object.getOwnPropertySymbols(defaults).find((key) => key.description === "processCwd") as symbol;

/** zx looked for the directory, the environment and the shell when it was loaded, and found none of them. */
export function prepareZx(): void {
  Reflect.set(defaults, DIRECTORY, process.cwd());
  let found: string | null | undefined;
  const bash = () => {
    found ??= remote.current ? remote.current.bash : findProgram("bash");
    return found;
  };
  // Without bash, zx's prefix would fail and its `$'...'` quoting would let values out.
  defineLazy(defaults, {
    shell: () => bash() ?? "/bin/sh",
    prefix: () => (bash() ? "set -euo pipefail;" : "set -eu;"),
    postfix: () => "",
    quote: () => (bash() ? quote : quoteForPosix),
  });
  if (Object.keys(process.env).some((name) => name.startsWith("ZX_"))) zx.resolveDefaults();
  if (/^[123]$/.test(process.env.FORCE_COLOR ?? "")) chalk.level = Number(process.env.FORCE_COLOR) as 1 | 2 | 3;
}
