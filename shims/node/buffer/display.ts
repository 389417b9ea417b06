// How `util.inspect` shows a Buffer.

import type { InspectOptions } from "node:util";
import { inspect } from "../util/inspect.ts";
import { namedKeys } from "../util/introspection.ts";
import { hexPreview } from "../util/printer/text.ts";

export const display = { maxBytes: 50 };

export function inspectBuffer(this: Uint8Array, _depth?: number, options?: InspectOptions): string {
  const parts = this.length > 0 ? [hexPreview(this, display.maxBytes)] : [];
  const keys = options ? namedKeys(this, options.showHidden === true) : [];
  if (keys.length > 0) {
    const extras = Object.fromEntries(keys.map((key) => [key, Reflect.get(this, key)]));
    const shown = inspect(extras, { ...options, breakLength: Number.POSITIVE_INFINITY, compact: true });
    parts.push(shown.slice("{ ".length, -" }".length));
  }
  const name = typeof this.constructor === "function" ? this.constructor.name : "Buffer";
  return `<${name} ${parts.join(", ")}>`;
}
