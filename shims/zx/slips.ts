// Notes on the ways of miswriting a command that zx passes over, or reports without a reason.
import { note } from "../runtime/output.ts";
import { isQuotedTwice } from "./quoting.ts";
import { zx } from "./zx.ts";

/** A piece is undefined if it has an escape that JavaScript cannot read. */
export function explainTemplate(pieces: readonly (string | undefined)[], values: readonly unknown[]): void {
  if (!pieces.every((piece) => piece !== undefined)) {
    note("a command is a JavaScript template, in which an escape such as \\1 is invalid; double each backslash.");
  } else if (isQuotedTwice(pieces, values)) {
    note("$ quotes each interpolated value itself, and one stood inside quotes; remove the quotes around it.");
  }
}

/** zx takes a string for a set of options, and runs nothing. */
export const $ = new Proxy(zx.$, {
  apply(shell, self, args) {
    if (typeof args[0] === "string") {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: it shows what to write.
      note('$("...") runs nothing. Write $`...`, or $`bash -c ${line}` for a command line that is in a string.');
    }
    return Reflect.apply(shell, self, args);
  },
});
