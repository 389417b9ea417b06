// Stands between a snippet and Node's own functions.
import fs from "node:fs";

type Call = (...args: unknown[]) => unknown;

export function intercept(
  holder: object,
  name: string,
  handle: (call: Call, args: unknown[], self: unknown) => unknown,
) {
  const apply = (original: Call, self: unknown, args: unknown[]) =>
    handle((...given) => Reflect.apply(original, self, given), args, self);
  const original = Reflect.get(holder, name);
  if (original) Reflect.set(holder, name, new Proxy(original, { apply }));
}

export function opensToWrite(flags: unknown): boolean {
  const { O_WRONLY, O_RDWR } = fs.constants;
  return typeof flags === "number"
    ? (flags & (O_WRONLY | O_RDWR)) !== 0
    : typeof flags === "string" && /[wa+]/.test(flags);
}
