// util.inspect

import type { InspectOptions } from "node:util";
import { validateObject } from "../../internal/validate.ts";
import { colors, paint, styles } from "./printer/colors.ts";
import { Printer } from "./printer/printer.ts";
import { CUSTOM, defaultOptions, plain, type Settings } from "./printer/settings.ts";

function inColor(text: string, kind: string): string {
  const style = inspect.styles[kind];
  return typeof style === "function" ? style(text) : paint(text, style ?? "");
}

/** The older form is `inspect(value, showHidden, depth, colors)`. */
export function inspect(
  value: unknown,
  options?: InspectOptions | boolean | null,
  ...[depth, useColors]: [depth?: number | null, colors?: boolean]
): string {
  const settings: Settings = { stylize: plain, ...defaultOptions };
  if (depth !== undefined) settings.depth = depth;
  if (useColors !== undefined) settings.colors = useColors;
  if (typeof options === "boolean") settings.showHidden = options;
  else Object.assign(settings, options);
  if (settings.colors) settings.stylize = inColor;
  settings.maxArrayLength ??= Number.POSITIVE_INFINITY;
  settings.maxStringLength ??= Number.POSITIVE_INFINITY;
  return new Printer(settings).value(value, 0);
}

inspect.custom = CUSTOM as symbol as typeof import("node:util").inspect.custom;
inspect.colors = colors;
inspect.styles = styles;
Object.defineProperty(inspect, "defaultOptions", {
  get: () => defaultOptions,
  set(options: unknown) {
    validateObject(options, "options");
    Object.assign(defaultOptions, options);
  },
});
