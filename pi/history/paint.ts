// How changed files and their diffs look.
import type { Theme } from "@earendil-works/pi-coding-agent";
import type { Changes, FileDiff } from "../protocol.ts";
import { counted, oneLine, printable } from "../text.ts";

export type Palette = Pick<Theme, "fg">;

/** An RPC client gets no colours. */
export const PLAIN: Palette = { fg: (_color, text) => text };

/** The lines before a patch's first hunk that only repeat its file's line. */
const REPEATED = /^(diff --git |--- |\+\+\+ |(new|deleted) file mode 100644$)/;

function paintFile({ path, status, added, removed }: FileDiff, palette: Palette): string {
  return [
    palette.fg("muted", status),
    palette.fg("toolOutput", oneLine(path)),
    ...(added > 0 ? [palette.fg("toolDiffAdded", `+${added}`)] : []),
    ...(removed > 0 ? [palette.fg("toolDiffRemoved", `-${removed}`)] : []),
  ].join(" ");
}

function paintLine(line: string, palette: Palette): string {
  if (line.startsWith("+")) return palette.fg("toolDiffAdded", line);
  if (line.startsWith("-")) return palette.fg("toolDiffRemoved", line);
  return palette.fg(line.startsWith(" ") ? "toolDiffContext" : "dim", line);
}

function linesOf(patch: string): string[] {
  return patch === "" ? [] : printable(patch).replace(/\n$/, "").split("\n");
}

/** Colours a unified diff. */
export function paintPatch(patch: string, palette: Palette): string[] {
  return linesOf(patch).map((line) => paintLine(line, palette));
}

function paintHunks(patch: string, palette: Palette): string[] {
  const lines = linesOf(patch);
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const isHeader = (index: number) => firstHunk === -1 || index < firstHunk;
  return lines
    .filter((line, index) => !(isHeader(index) && REPEATED.test(line)))
    .map((line) => paintLine(line, palette));
}

function paintRest(count: number, palette: Palette): string[] {
  return count > 0 ? [palette.fg("muted", `and ${counted(count, "more file")}`)] : [];
}

/** Gives a line for each of the first files. */
export function paintFiles({ files, omitted }: Changes, most: number, palette: Palette): string[] {
  const shown = files.slice(0, most).map((file) => paintFile(file, palette));
  return [...shown, ...paintRest(files.length - shown.length + omitted, palette)];
}

/** Gives each file's line with its diff. */
export function paintDiff({ files, omitted }: Changes, palette: Palette): string[] {
  const shown = files.flatMap((file) => ["", paintFile(file, palette), ...paintHunks(file.patch, palette)]);
  return [...shown, ...paintRest(omitted, palette)].slice(1);
}
