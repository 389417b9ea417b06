// The work that a run waits for after its `return`, on either engine.
import type { ClientRequest, IncomingMessage } from "node:http";
import { note } from "./output.ts";

/** How long requests and file work may go on after a `return`, with all that follows from them. */
export const GRACE_MS = 10_000;
/** A command may be a server, which would never end. */
const COMMAND_GRACE_MS = 1000;
const MAX_NAMED = 5;

interface Work {
  /** Names a request. A command has no name here, since the supervisor tells of those that it stops. */
  describe?: () => string;
  isWaiting: () => boolean;
  began: number;
}

const works = new Set<Work>();
const { now } = Date;
const always = () => true;

function track(describe: Work["describe"], isWaiting: () => boolean): () => void {
  const work = { describe, isWaiting, began: now() };
  works.add(work);
  return () => void works.delete(work);
}

/** Each of these gives the function to call when the work has ended. */
export const trackRequest = (describe: () => string, isWaiting = always) => track(describe, isWaiting);
export const trackCommand = (isWaiting = always) => track(undefined, isWaiting);

/** A response that nobody reads is not waited for. */
export function trackHttpRequest(request: ClientRequest & { res?: IncomingMessage | null }): void {
  const isRead = (response: IncomingMessage) =>
    !response.readableEnded && (response.readableFlowing === true || response.listenerCount("readable") > 0);
  const isWaiting = () => request.writableEnded && (!request.res || isRead(request.res));
  request.once(
    "close",
    trackRequest(() => `a request to ${request.host}`, isWaiting),
  );
}

/** After a rehearsal. */
export const forgetWork = (): void => works.clear();

/** A `return` that has happened. */
export class Return {
  readonly #at = now();

  constructor(readonly value: unknown) {}

  /** The milliseconds that are left of the grace. */
  get timeLeft(): number {
    return Math.max(0, this.#at + GRACE_MS - now());
  }

  /** The milliseconds for which requests and commands are still to be waited for. */
  get patience(): number {
    let longest = 0;
    for (const { describe, isWaiting, began } of works) {
      const left = describe ? GRACE_MS : Math.max(began, this.#at) + COMMAND_GRACE_MS - now();
      if (left > longest && isWaiting()) longest = left;
    }
    return Math.min(longest, this.timeLeft);
  }
}

/** Tells what was still pending when a run ended after its `return`. */
export function noteStopped({ files, timers }: { files: boolean; timers: boolean }): void {
  const requests = [
    ...new Set([...works].flatMap(({ describe, isWaiting }) => (describe && isWaiting() ? describe() : []))),
  ];
  if (requests.length > 0) {
    const named = requests.slice(0, MAX_NAMED).join(", ") + (requests.length > MAX_NAMED ? " and more" : "");
    note(
      `this had not finished ${GRACE_MS / 1000} s after the return, and was cut off: ${named}. Await what has to finish.`,
    );
  }
  if (files) note("file operations were still going on after the return, and were stopped.");
  if (timers) note("timers were still pending at the return, and were stopped.");
}
