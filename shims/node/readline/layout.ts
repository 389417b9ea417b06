// Where text lands on a terminal.
import type { CursorPos } from "node:readline";
import { displayWidth, stripVTControlCharacters } from "../util/printer/text.ts";

/** The position just after `text`, when it is written from the start of a row. */
export function positionAfter(text: string, columns: number, tabSize: number): CursorPos {
  let rows = 0;
  let offset = 0;
  for (const character of stripVTControlCharacters(text)) {
    if (character === "\n") {
      rows += Math.ceil(offset / columns) || 1;
      offset = 0;
    } else if (character === "\t") {
      offset += tabSize - (offset % tabSize);
    } else {
      const width = displayWidth(character);
      // A wide character does not fit into the last column, and moves to the next row.
      offset += width === 2 && (offset + 1) % columns === 0 ? 3 : width;
    }
  }
  const cols = offset % columns;
  return { cols, rows: rows + (offset - cols) / columns };
}

/** Completions as a table. An empty one starts a new group. */
export function tabulate(completions: readonly string[], columns: number): string {
  const width = Math.max(...completions.map((completion) => displayWidth(completion))) + 2;
  const perRow = (Number.isFinite(columns) && Math.floor(columns / width)) || 1;
  let table = "\r\n";
  let inRow = 0;
  let padding = "";
  for (const completion of completions) {
    if (completion === "" || inRow === perRow) [table, inRow, padding] = [`${table}\r\n`, 0, ""];
    table += completion === "" ? "\r\n" : padding + completion;
    if (completion !== "") [inRow, padding] = [inRow + 1, " ".repeat(width - displayWidth(completion))];
  }
  return inRow > 0 ? `${table}\r\n\r\n` : table;
}

export function commonPrefix([first = "", ...others]: readonly string[]): string {
  let length = 0;
  while (length < first.length && others.every((other) => other[length] === first[length])) length++;
  return first.slice(0, length);
}
