// `pipeline` and `finished`, with callbacks and with promises.
import "./base.ts";
import type * as NodeStream from "node:stream";
import pipelines from "readable-stream/lib/internal/streams/pipeline.js";
import utils from "readable-stream/lib/internal/streams/utils.js";
import { core } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";
import { validateFunction } from "../../internal/validate.ts";
import { Stream, whenFinished } from "./base.ts";

type Options = { signal?: AbortSignal; end?: boolean };
type Completion = (error?: Error, value?: unknown) => void;

/** Waits for a destination that is being destroyed, so that its file is closed by then. */
function afterClosing(stages: unknown[], callback: () => void): void {
  const last = stages.at(-1) as NodeStream.Duplex;
  const state = utils.isNodeStream(stages.at(-2)) && Reflect.get(Object(last), "_writableState");
  if (state?.destroyed && state.emitClose && state.closed === false) last.once("close", callback);
  else callback();
}

function connect(args: unknown[], callback: Completion, options?: Options): unknown {
  const stages: unknown[] = args.length === 1 && Array.isArray(args[0]) ? args[0] : args;
  stages.forEach((stage, index) => {
    const next = stages[index + 1] as NodeStream.Writable | undefined;
    if (utils.isNodeStream(stage) && (next?.closed || next?.destroyed)) {
      throw nodeError(Error, "ERR_STREAM_UNABLE_TO_PIPE", "Cannot pipe to a closed or destroyed stream");
    }
  });
  let completed = false;
  const complete: Completion = (error, value) => {
    if (completed) return;
    completed = true;
    if (error?.name === "AbortError" && options?.signal?.aborted && !("cause" in error)) {
      Object.defineProperty(error, "cause", { value: options.signal.reason, writable: true, configurable: true });
    }
    if (error) afterClosing(stages, () => callback(error, value));
    else callback(error, value);
  };
  return pipelines.pipelineImpl(stages, complete, options);
}

export const pipeline = function pipeline(...args: unknown[]): unknown {
  const callback = args.pop();
  validateFunction(callback, "streams[stream.length - 1]");
  return connect(args, callback as Completion);
} as typeof NodeStream.pipeline;

function inCurrentContext(argument: unknown): unknown {
  if (typeof argument !== "function") return argument;
  const context = core.getAsyncContext();
  return function (this: unknown, ...args: unknown[]) {
    const previous = core.getAsyncContext();
    core.setAsyncContext(context);
    try {
      argument.apply(this, args);
    } finally {
      core.setAsyncContext(previous);
    }
  };
}

export const finished = function finished(stream: unknown, ...rest: unknown[]): () => void {
  return Reflect.apply(whenFinished, undefined, [stream, ...rest.map(inCurrentContext)]);
} as typeof NodeStream.finished;

function isOptions(value: unknown): value is Options {
  if (typeof value !== "object" || value === null) return false;
  return !utils.isNodeStream(value) && !utils.isIterable(value) && !utils.isWebStream(value);
}

export const promises = {
  finished: Stream.promises.finished,
  pipeline: function pipeline(...args: unknown[]): Promise<unknown> {
    const options = isOptions(args.at(-1)) ? (args.pop() as Options) : undefined;
    return new Promise((resolve, reject) => {
      connect(args, (error, value) => (error ? reject(error) : resolve(value)), options);
    });
  } as typeof NodeStream.promises.pipeline,
};

const promisified = Symbol.for("nodejs.util.promisify.custom");
Object.defineProperty(pipeline, promisified, { value: promises.pipeline });
Object.defineProperty(finished, promisified, { value: promises.finished });
