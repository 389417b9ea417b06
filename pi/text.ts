// Text on its way to the user.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Control characters but for the newline, and those that reorder their neighbours. */
const MISLEADING = /[^\P{Cc}\n]|[\p{Bidi_Control}\u2028\u2029]/gu;

function escaped(character: string): string {
  const code = character.charCodeAt(0);
  return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
}

/** Spells out whatever a terminal would act on. */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replaceAll("\t", "    ").replace(MISLEADING, escaped);
}

/** Keeps a name on one line, so that it cannot pass for several. */
export function oneLine(text: string): string {
  return printable(text.replaceAll("\n", "\\n"));
}

/** Gives the start of a text, with its white space collapsed. */
export function excerpt(text: string, length: number): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length > length ? `${line.slice(0, length).toWellFormed()}…` : line;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function tell(ctx: ExtensionContext, text: string, level: "info" | "warning" | "error" = "info"): void {
  if (ctx.hasUI) ctx.ui.notify(printable(text), level);
  else console.error(printable(text));
}

/** An RPC client need not answer dialogs, and must not hang for it. */
const RPC_PATIENCE_MS = 120_000;

/** The options must be safe to print. The first is preselected. */
export function choose(
  ctx: ExtensionContext,
  title: string,
  options: string[],
  signal?: AbortSignal,
): Promise<string | undefined> {
  return ctx.ui.select(printable(title), options, {
    timeout: ctx.mode === "tui" ? undefined : RPC_PATIENCE_MS,
    signal,
  });
}

/** In the terminal the refusal is preselected, which `confirm` cannot do. */
export async function ask(
  ctx: ExtensionContext,
  title: string,
  body: string,
  yes: string,
  signal?: AbortSignal,
): Promise<boolean> {
  if (ctx.mode !== "tui")
    return ctx.ui.confirm(printable(title), printable(body), { timeout: RPC_PATIENCE_MS, signal });
  return (await choose(ctx, `${title}\n\n${body}`, ["No", yes], signal)) === yes;
}
