// Dialogs that show a diff.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Palette, PLAIN } from "../history/paint.ts";
import { ask, printable } from "../text.ts";
import { Pager } from "./pager.ts";

export interface Review {
  title: string;
  /** Gives lines that are safe to print. */
  paint(palette: Palette): string[];
}

/** Shows a text page by page in the terminal, with the first option preselected. */
export function page(
  ctx: ExtensionContext,
  { title, paint }: Review,
  options: string[],
  signal?: AbortSignal,
): Promise<string | undefined> {
  const blocked = { kind: "permission", message: printable(title) } as const;
  return ctx.ui.custom(
    (tui, theme, _keys, done) => {
      signal?.addEventListener("abort", () => done(undefined), { once: true });
      return new Pager({ title: blocked.message, lines: paint(theme), options }, tui, theme, done);
    },
    { blocked },
  );
}

/** Asks for a yes, with the refusal preselected. */
export async function review(ctx: ExtensionContext, shown: Review, yes: string): Promise<boolean> {
  if (ctx.mode !== "tui") return ask(ctx, shown.title, shown.paint(PLAIN).join("\n"), yes);
  return (await page(ctx, shown, ["No", yes])) === yes;
}
