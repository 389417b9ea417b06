// A spare's dry run: see `runtime/worker/src/rehearsal.rs`. It leaves nothing that a snippet could see.
import { env } from "../node/process/env.ts";
import { describeValue } from "./display.ts";
import { deliver } from "./events.ts";
import { runCallback, timeToWait, turn } from "./loop.ts";
import { forgetOutput } from "./output.ts";
import { type Context, setStage } from "./run.ts";
import type { SnippetFunction } from "./snippet-host.ts";

/** What a mute link says of every command. */
const PRETENDED_PID = 1;
const MAX_TURNS = 20;

export function rehearse(snippet: SnippetFunction, context: Context): void {
  let isOver = false;
  const end = (outcome: unknown) => {
    describeValue(outcome);
    isOver = true;
  };
  const body = setStage(snippet, context, false);
  runCallback(() => Promise.resolve().then(body).then(end, end));
  deliver({ exited: { pid: PRETENDED_PID, status: { code: 0 } } });
  for (let count = 0; !isOver || timeToWait() === 0; count++) {
    if (count === MAX_TURNS) throw new Error("a rehearsal did not end");
    turn();
  }
  forgetOutput();
  for (const name of Object.keys(env)) delete env[name];
}
