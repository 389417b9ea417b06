// The client's functions, as async globals.
import { bindOps } from "../internal/core.ts";
import { defineGlobals } from "../internal/globals.ts";
import { onEvent } from "./events.ts";
import { hold } from "./loop.ts";

const ops = bindOps<{ op_call(id: number, name: string, args: string): boolean }>();

type Answer = { Ok: string } | { Err: string };

const waiting = new Map<number, (answer: Answer) => void>();
let lastId = 0;

onEvent("answered", ({ id, result }) => {
  waiting.get(id)?.(result);
  waiting.delete(id);
});

async function call(name: string, args: unknown[]): Promise<unknown> {
  const id = ++lastId;
  const json = JSON.stringify(args, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  if (!ops.op_call(id, name, json)) throw new RangeError(`the arguments of ${name} are larger than 16 MB`);
  const release = hold();
  const answer = await new Promise<Answer>((resolve) => waiting.set(id, resolve));
  release();
  if ("Err" in answer) throw new Error(answer.Err);
  return JSON.parse(answer.Ok);
}

/** A name such as `tools.read` makes an object `tools` with that method. */
export function defineFunctions(names: string[]): void {
  const root: Record<string, object> = Object.create(null);
  for (const name of names) {
    const path = name.split(".");
    let holder = root;
    for (const key of path.slice(0, -1)) {
      if (!Object.hasOwn(holder, key)) Object.defineProperty(holder, key, { value: {}, enumerable: true });
      holder = holder[key] as typeof root;
    }
    const value = (...args: unknown[]) => call(name, args);
    Reflect.defineProperty(holder, path[path.length - 1], { value, enumerable: true, configurable: true });
  }
  defineGlobals(root);
}
