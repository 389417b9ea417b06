// The client's functions, as async globals, and the values that it keeps between runs.
import { bindOps } from "../internal/core.ts";
import { type Denial, denialError } from "../internal/denial.ts";
import { invalidArgType } from "../internal/errors.ts";
import { defineGlobals } from "../internal/globals.ts";
import { onEvent } from "./events.ts";
import { hold } from "./loop.ts";
import { note } from "./output.ts";
import { trackRequest } from "./pending.ts";

const ops = bindOps<{ op_call(id: number, name: string, args: string): boolean }>();

/** Of all keys and values together, as JSON. */
const MAX_STORED_CHARACTERS = 1024 * 1024;

type Answer = { Ok: string } | { Err: string };

const waiting = new Map<number, (answer: Answer) => void>();
let lastId = 0;

onEvent("answered", ({ id, result }) => {
  waiting.get(id)?.(result);
  waiting.delete(id);
});

function toJson(value: unknown): string {
  return JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part));
}

function send(name: string, args: string): number {
  if (!ops.op_call(++lastId, name, args)) throw new RangeError(`the arguments of ${name} are larger than 16 MB`);
  return lastId;
}

async function call(name: string, args: unknown[]): Promise<unknown> {
  const id = send(name, toJson(args));
  const [release, end] = [hold(), trackRequest(() => `a call of ${name}`)];
  const answer = await new Promise<Answer>((resolve) => waiting.set(id, resolve));
  release();
  end();
  if ("Err" in answer) throw new Error(answer.Err);
  return JSON.parse(answer.Ok);
}

/** Calls a function that the supervisor answers itself, and throws its denial. */
export async function callSupervisor(name: string, args: unknown[]): Promise<unknown> {
  const answer = (await call(`pi-run-code.${name}`, args)) as { Ok: unknown } | { Err: Denial };
  if ("Err" in answer) throw denialError(answer.Err, name);
  return answer.Ok;
}

/** Takes back a run's changes of files: by default, those of the newest run that has not been undone. */
export async function undo(id?: unknown): Promise<unknown> {
  if (id !== undefined && typeof id !== "string") throw invalidArgType("id", "string", id);
  return callSupervisor("undo", id === undefined ? [] : [id]);
}

/** A name such as `tools.read` makes an object `tools` with that method; `tools.` makes only the object. */
export function defineFunctions(names: string[]): void {
  const root: Record<string, object> = Object.create(null);
  for (const name of names) {
    const path = name.split(".");
    let holder = root;
    for (const key of path.slice(0, -1)) {
      if (!Object.hasOwn(holder, key)) Object.defineProperty(holder, key, { value: {}, enumerable: true });
      holder = holder[key] as typeof root;
    }
    if (name.endsWith(".")) continue;
    const value = (...args: unknown[]) => call(name, args);
    Reflect.defineProperty(holder, path[path.length - 1], { value, enumerable: true, configurable: true });
  }
  for (const name of Object.keys(root)) {
    const isFixed = Object.getOwnPropertyDescriptor(globalThis, name)?.configurable === false;
    if (isFixed) note(`the client's function ${name} is left out, because that global cannot be replaced.`);
    else defineGlobals({ [name]: root[name] });
  }
}

/** `load` and `store` are synchronous: they work on a copy, and the client is told of each change. */
export function defineStore(initial: string): void {
  let parsed: Map<string, string> | undefined;
  let size = 0;
  const sizeOf = (key: string, json: string | undefined) => (json === undefined ? 0 : key.length + json.length);
  const entries = () => {
    if (parsed) return parsed;
    parsed = new Map(Object.entries(JSON.parse(initial)).map(([key, value]) => [key, toJson(value)]));
    for (const [key, json] of parsed) size += sizeOf(key, json);
    return parsed;
  };
  const checked = (key: unknown) => {
    if (typeof key !== "string") throw invalidArgType("key", "string", key);
    return key.toWellFormed();
  };

  function load(key: unknown): unknown {
    const json = entries().get(checked(key));
    return json === undefined ? undefined : JSON.parse(json);
  }

  function store(given: unknown, value: unknown): void {
    const key = checked(given);
    const json: string | undefined = toJson(value);
    if (json === undefined && value !== undefined) throw new TypeError(`store() keeps JSON, and no ${typeof value}`);
    const growth = sizeOf(key, json) - sizeOf(key, entries().get(key));
    if (growth > 0 && size + growth > MAX_STORED_CHARACTERS) {
      throw new RangeError(
        "the store holds at most 1 MB of JSON; use a file, or free a key with store(key, undefined)",
      );
    }
    send("store", json === undefined ? toJson([key]) : `[${toJson(key)},${json}]`);
    size += growth;
    if (json === undefined) entries().delete(key);
    else entries().set(key, json);
  }

  defineGlobals({ store, load });
}
