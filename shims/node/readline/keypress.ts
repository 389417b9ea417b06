import stringDecoder from "../string_decoder.ts";
import timers from "../timers/index.ts";
import { decodeKey, ESCAPE, keyLength } from "./keys.ts";

export const DEFAULT_ESCAPE_TIMEOUT_MS = 500;

interface KeyConsumer {
  escapeCodeTimeout?: number;
  isCompletionEnabled?: boolean;
}

const decodedStreams = new WeakSet<object>();

/** Makes the stream emit `keypress` events, for as long as something listens to them. */
export function emitKeypressEvents(stream: NodeJS.EventEmitter, consumer: KeyConsumer = {}): void {
  if (decodedStreams.has(stream)) return;
  decodedStreams.add(stream);
  const decoder = new stringDecoder.StringDecoder("utf8");
  let pending = "";
  let escapeTimer: ReturnType<typeof timers.setTimeout> | undefined;

  function emitKey(length: number): void {
    const sequence = pending.slice(0, length);
    pending = pending.slice(length);
    // A tab in the middle of pasted text is text.
    consumer.isCompletionEnabled = pending === "";
    stream.emit("keypress", sequence.startsWith(ESCAPE) ? undefined : sequence, decodeKey(sequence));
  }

  function onData(data: Buffer | string): void {
    if (stream.listenerCount("keypress") === 0) {
      stream.removeListener("data", onData).on("newListener", onNewListener);
      return;
    }
    timers.clearTimeout(escapeTimer);
    pending += decoder.write(data);
    for (let length = keyLength(pending); length > 0; length = keyLength(pending)) emitKey(length);
    // Only a pause tells the Escape key from the start of a sequence.
    if (pending.endsWith(ESCAPE)) {
      const delay = consumer.escapeCodeTimeout ?? DEFAULT_ESCAPE_TIMEOUT_MS;
      escapeTimer = timers.setTimeout(() => emitKey(pending.length), delay);
    }
  }

  function onNewListener(event: string | symbol): void {
    if (event === "keypress") stream.on("data", onData).removeListener("newListener", onNewListener);
  }

  if (stream.listenerCount("keypress") > 0) stream.on("data", onData);
  else stream.on("newListener", onNewListener);
}
