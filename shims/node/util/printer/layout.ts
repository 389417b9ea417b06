// Arranges printed entries on one line, in columns or one to a line.

import type { Printer } from "./printer.ts";
import { displayWidth } from "./text.ts";

export interface Frame {
  /** Stands before the brackets, as the stack of an error does. */
  head: string;
  open: string;
  close: string;
  /** Set for arrays, whose short entries may be put in columns. */
  list?: ArrayLike<unknown>;
}

const COMMA_AND_SPACE = 2;
const MAX_COLUMNS = 15;
/** A character is about this many times as high as it is wide. */
const CHARACTER_ASPECT = 2.5;

// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches colour codes
const COLOR_CODE = /\x1b\[\d\d?m/g;

/** Aims at a block that is about square. Every constant is needed to break lines where Node does. */
function columnCount({ settings, indent }: Printer, widths: number[], entryCount: number): number {
  const widest = widths.reduce((max, width) => Math.max(max, width), 0);
  const cell = widest + COMMA_AND_SPACE;
  const total = widths.reduce((sum, width) => sum + width + COMMA_AND_SPACE, 0);
  const oneDwarfsTheRest = total / cell <= 5 && widest > 6;
  if (oneDwarfsTheRest || cell * 3 + indent >= settings.breakLength) return 1;
  const typicalCell = Math.max(cell - 3 - Math.sqrt(cell - total / entryCount), 1);
  const square = Math.round(Math.sqrt(CHARACTER_ASPECT * typicalCell * widths.length) / typicalCell);
  return Math.min(
    square,
    Math.floor((settings.breakLength - indent) / cell),
    Number(settings.compact) * 4,
    MAX_COLUMNS,
  );
}

function inColumns(printer: Printer, entries: string[], list: ArrayLike<unknown>): string[] {
  // The "... more items" entry gets a row of its own.
  const cells = entries.length > printer.settings.maxArrayLength ? entries.slice(0, -1) : entries;
  const widths = cells.map((cell) => displayWidth(cell, printer.settings.colors));
  const columns = columnCount(printer, widths, entries.length);
  if (!(columns > 1)) return entries;

  const columnWidths = new Array<number>(columns).fill(0);
  for (const [index, width] of widths.entries()) {
    columnWidths[index % columns] = Math.max(columnWidths[index % columns], width);
  }
  const alignRight = entries.every((_, index) => typeof list[index] === "number" || typeof list[index] === "bigint");
  const rows: string[] = [];
  for (let start = 0; start < cells.length; start += columns) {
    const row = cells.slice(start, start + columns).map((cell, column, { length }) => {
      const gap = " ".repeat(columnWidths[column] - widths[start + column]);
      if (column === length - 1) return alignRight ? gap + cell : cell;
      return alignRight ? `${gap}${cell}, ` : `${cell}, ${gap}`;
    });
    rows.push(row.join(""));
  }
  return rows.concat(entries.slice(cells.length));
}

/** Unlike `join`, `+` does not copy, so deep text is not copied again at each level above it. */
function chain(entries: string[], separator: string): string {
  return entries.reduce((text, entry, index) => (index === 0 ? entry : text + separator + entry), "");
}

function fitsOneLine({ settings }: Printer, entries: string[], head: string, used: number): boolean {
  if (head.includes("\n")) return false;
  if (settings.breakLength === Number.POSITIVE_INFINITY) return !entries.some((entry) => entry.includes("\n"));
  let length = used + entries.length;
  if (length + entries.length > settings.breakLength) return false;
  for (const entry of entries) length += (settings.colors ? entry.replace(COLOR_CODE, "") : entry).length;
  return !(length > settings.breakLength);
}

/** The style of `compact: true`, where the closing bracket shares the last entry's line. */
function arrangeTightly(printer: Printer, entries: string[], { head, open, close }: Frame): string {
  const start = head ? `${open} ${head}` : open;
  if (fitsOneLine(printer, entries, head, 0)) return `${start} ${entries.join(", ")} ${close}`;
  const newline = `\n${" ".repeat(printer.indent + 2)}`;
  return `${start}${start.length === 1 ? " " : newline}${chain(entries, `,${newline}`)} ${close}`;
}

export function arrange(printer: Printer, entries: string[], frame: Frame, level: number): string {
  const { compact } = printer.settings;
  if (compact === true) return arrangeTightly(printer, entries, frame);
  const { head, open, close, list } = frame;
  const start = head ? `${head} ${open}` : open;
  let rows = entries;
  if (typeof compact === "number" && compact >= 1) {
    if (list !== undefined && entries.length > 6) rows = inColumns(printer, entries, list);
    // Only the innermost `compact` levels may share a line.
    const isShallow = printer.latestLevel - level < compact && rows.length === entries.length;
    const used = rows.length + printer.indent + open.length + head.length + 10;
    if (isShallow && fitsOneLine(printer, rows, head, used)) {
      const line = rows.join(", ");
      if (!line.includes("\n")) return `${start} ${line} ${close}`;
    }
  }
  const newline = `\n${" ".repeat(printer.indent)}`;
  return `${start}${newline}  ${chain(rows, `,${newline}  `)}${newline}${close}`;
}
