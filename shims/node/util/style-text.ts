// util.styleText

import { invalidArgType, invalidArgValue } from "../../internal/errors.ts";
import { validateBoolean, validateObject, validateOneOf, validateString } from "../../internal/validate.ts";
import { currentProcess, shouldColorize } from "./environment.ts";
import { colors } from "./printer/colors.ts";

const END_OF_BOLD_AND_DIM = 22;

function codesOf(format: unknown): [open: number | string, close: number] {
  if (typeof format === "string" && format.startsWith("#")) {
    const parts = /^#([\da-f]{2})([\da-f]{2})([\da-f]{2})$|^#([\da-f])([\da-f])([\da-f])$/i.exec(format);
    if (parts === null) throw invalidArgValue("format", format, "must be a valid hex color (#RGB or #RRGGBB)");
    const channels = parts
      .slice(1)
      .filter(Boolean)
      .map((digits) => Number.parseInt(digits.padEnd(2, digits), 16));
    return [`38;2;${channels.join(";")}`, 39];
  }
  validateOneOf(format, "format", Object.getOwnPropertyNames(colors));
  return colors[format] as [number, number];
}

function takesColor(stream: unknown): boolean {
  const methods = ["write", "pipe", "getReader", "getWriter"];
  if (methods.some((name) => typeof Object(stream)[name] === "function"))
    return shouldColorize(stream as NodeJS.WriteStream);
  throw invalidArgType("stream", ["ReadableStream", "WritableStream", "Stream"], stream);
}

export function styleText(
  format: unknown,
  text: string,
  options: { validateStream?: boolean; stream?: unknown } = {},
): string {
  validateString(text, "text");
  validateObject(options, "options");
  const validateStream = options.validateStream ?? true;
  validateBoolean(validateStream, "options.validateStream");
  const isShown = !validateStream || takesColor(options.stream ?? currentProcess().stdout);
  const styles = [format]
    .flat()
    .filter((name) => name !== "none")
    .map(codesOf);
  if (!isShown) return text;

  let [before, body, after] = ["", text, ""];
  for (const [openCode, closeCode] of styles) {
    const [open, close] = [`\x1b[${openCode}m`, `\x1b[${closeCode}m`];
    // Where a style nested in the text ends, ours must begin again.
    const resume = closeCode === END_OF_BOLD_AND_DIM ? close + open : open;
    body = body.replaceAll(close, (_, at: number, whole: string) =>
      at + close.length < whole.length ? resume : close,
    );
    before += open;
    after = close + after;
  }
  return before + body + after;
}
