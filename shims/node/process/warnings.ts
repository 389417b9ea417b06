import { invalidArgType } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { writeOutput } from "../../runtime/output.ts";
import { events } from "./emitter.ts";

type Warning = Error & { code?: string; detail?: string };

export function emitWarning(warning: string | Error, typeOrOptions?: unknown, codeOrOrigin?: unknown): void {
  const options: NodeJS.EmitWarningOptions =
    typeof typeOrOptions === "object" && typeOrOptions !== null && !Array.isArray(typeOrOptions)
      ? typeOrOptions
      : {
          type: typeof typeOrOptions === "function" ? undefined : (typeOrOptions as string),
          code: typeof codeOrOrigin === "function" ? undefined : (codeOrOrigin as string),
        };
  const { type = "Warning", code } = options;
  const detail = typeof options.detail === "string" ? options.detail : undefined;
  validateString(type, "type");
  if (code !== undefined) validateString(code, "code");
  if (typeof warning !== "string" && !(warning instanceof Error)) {
    throw invalidArgType("warning", ["Error", "string"], warning);
  }
  const error: Warning =
    typeof warning === "string"
      ? Object.assign(new Error(warning), { name: type }, code && { code }, detail && { detail })
      : warning;
  if (error.name === "DeprecationWarning") {
    if (Reflect.get(events, "noDeprecation")) return;
    if (Reflect.get(events, "throwDeprecation")) {
      nextTick(() => {
        throw error;
      });
      return;
    }
  }
  nextTick(() => events.emit("warning", error));
}

const warned = new Set<string>();

/** Gives one of Node's deprecation warnings, the first time. */
export function warnOnce(code: string, message: string): void {
  if (warned.has(code)) return;
  warned.add(code);
  emitWarning(message, "DeprecationWarning", code);
}

events.on("warning", ({ name, message, code, detail }: Warning) => {
  writeOutput("warn", `${code ? `[${code}] ` : ""}${name}: ${message}\n${detail ? `${detail}\n` : ""}`);
});
