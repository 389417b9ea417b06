// A question that a run is waiting for. The binary has worded it, and keeps the answer.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Palette, PLAIN, paintPatch } from "../history/paint.ts";
import type { Question, Scope } from "../protocol.ts";
import { choose, printable } from "../text.ts";
import { page } from "./review.ts";

const LABELS: Record<Scope, string> = { once: "Once", session: "This session", always: "Always" };
/** Pi's own dialog does not scroll, so the start of a longer text could leave a small screen unread. */
const SHORT_ROWS = 12;
const NARROW_COLUMNS = 76;

export async function askUser(
  ctx: ExtensionContext,
  { title, body, diff, scopes }: Question,
  signal: AbortSignal,
): Promise<Scope | undefined> {
  if (!ctx.hasUI) throw new Error("there is nobody to ask");
  const options = ["No", ...scopes.map((scope) => LABELS[scope])];
  const lines = printable(body).split("\n");
  const rows = lines.reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / NARROW_COLUMNS)), 0);
  const paint = (palette: Palette) => [...lines, ...(diff ? ["", ...paintPatch(diff, palette)] : [])];
  const chosen =
    ctx.mode === "tui" && (diff || rows > SHORT_ROWS)
      ? await page(ctx, { title, paint }, options, signal)
      : await choose(ctx, [title, "", ...paint(PLAIN)].join("\n"), options, signal);
  return scopes.find((scope) => LABELS[scope] === chosen);
}
