// A dry run: see `runtime/worker/src/rehearsal.rs`. It leaves nothing that a snippet could see.
import { env } from "../node/process/env.ts";
import { forgetExit } from "../node/process/exit.ts";
import { deliver } from "./events.ts";
import * as loop from "./loop.ts";
import { REHEARSAL_OVER } from "./outcome.ts";
import { forgetOutput } from "./output.ts";
import { forgetWork } from "./pending.ts";
import { type Context, prepare, start, timeToWait } from "./run.ts";
import type { SnippetFunction } from "./snippet-host.ts";

/** What a mute link says of every command. */
const PRETENDED_PID = 1;
const MAX_TURNS = 100;

function runToEnd(): void {
  for (let count = 0; count < MAX_TURNS; count++) {
    loop.turn();
    timeToWait(true);
  }
  throw new Error("a rehearsal did not end");
}

export function rehearse(snippet: SnippetFunction, context: Context): void {
  prepare({ cwd: context.cwd, env: Object.entries({ PATH: "/usr/bin:/bin", PWD: "" }), withheld: [] });
  try {
    start(snippet, context, false);
    deliver({ exited: { pid: PRETENDED_PID, status: { code: 0 } } });
    runToEnd();
  } catch (thrown) {
    if (thrown !== REHEARSAL_OVER) throw thrown;
  }
  loop.reset();
  forgetExit();
  forgetOutput();
  forgetWork();
  for (const name of Object.keys(env)) delete env[name];
}
