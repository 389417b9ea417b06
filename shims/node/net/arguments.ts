import { invalidArgType } from "../../internal/errors.ts";
import { BlockList } from "./block-list.ts";

export type Callback = () => void;
export type Normalized<Options> = [options: Options, callback: Callback | null];

const normalized = new WeakSet<object>();

export const isPath = (value: unknown): value is string => typeof value === "string" && !(Number(value) >= 0);

/** Brings `(options)`, `(path)` and `(port, host)`, each with a callback or not, into one form. */
export function normalizeArgs<Options>(args: unknown[]): Normalized<Options> {
  const [first, second] = args;
  if (Array.isArray(first) && normalized.has(first)) return first as Normalized<Options>;
  let options: object = { port: first, ...(typeof second === "string" && { host: second }) };
  if (args.length === 0) options = {};
  else if (typeof first === "object" && first !== null) options = first;
  else if (isPath(first)) options = { path: first };
  const last = args.at(-1);
  const result = [options, typeof last === "function" ? last : null] as Normalized<Options>;
  normalized.add(result);
  return result;
}

export function validateBlockList(list: unknown): BlockList | undefined {
  if (list === undefined || BlockList.isBlockList(list)) return list;
  throw invalidArgType("options.blockList", "net.BlockList", list);
}
