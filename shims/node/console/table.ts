// console.table

import type { InspectOptions } from "node:util";
import { inspect } from "../util/inspect.ts";
import { previewEntries } from "../util/introspection.ts";
import { displayWidth } from "../util/printer/text.ts";
import { isMap, isMapIterator, isSet, isSetIterator, isTypedArray } from "../util/types.ts";

/** The first column is as long as the table; the others may have holes. */
type Column = [heading: string, cells: string[]];
type Show = (value: unknown) => string;

function collectionColumns(items: unknown[], arePairs: boolean, show: Show): Column[] {
  const cells = items.map(show);
  const half = (parity: number) => cells.filter((_, index) => index % 2 === parity);
  const values = arePairs ? half(1) : cells;
  const keys: Column[] = arePairs ? [["Key", half(0)]] : [];
  return [["(iteration index)", values.map((_, index) => show(index))], ...keys, ["Values", values]];
}

function recordColumns(data: object, chosen: string[] | undefined, show: Show): Column[] {
  // An object, so that numeric headings come first, as they do in Node.
  const columns: Record<string, string[]> = Object.create(null);
  const primitives: string[] = [];
  for (const [row, item] of Object.values(data).entries()) {
    const isRecord = Object(item) === item;
    if (!isRecord && chosen === undefined) primitives[row] = show(item);
    for (const key of chosen ?? (isRecord ? Object.keys(item) : [])) {
      columns[key] ??= [];
      if (isRecord && Object.hasOwn(item, key)) columns[key][row] = show(item[key]);
    }
  }
  const values: Column[] = primitives.length > 0 ? [["Values", primitives]] : [];
  return [["(index)", Object.keys(data)], ...Object.entries(columns), ...values];
}

function draw(columns: Column[]): string {
  const widths = columns.map(([heading, cells]) =>
    cells.reduce((max, cell) => Math.max(max, displayWidth(cell)), displayWidth(heading)),
  );
  const rule = (left: string, joint: string, right: string) =>
    left + widths.map((width) => "─".repeat(width + 2)).join(joint) + right;
  const row = (cells: string[]) =>
    `│ ${cells.map((cell, at) => cell + " ".repeat(widths[at] - displayWidth(cell))).join(" │ ")} │`;
  const body = columns[0][1].map((_, index) => row(columns.map(([, cells]) => cells[index] ?? "")));
  return [
    rule("┌", "┬", "┐"),
    row(columns.map(([heading]) => heading)),
    rule("├", "┼", "┤"),
    ...body,
    rule("└", "┴", "┘"),
  ].join("\n");
}

export function renderTable(data: object, chosen: string[] | undefined, options?: InspectOptions): string {
  const show: Show = (value) => {
    const isRecord = typeof value === "object" && value !== null && !Array.isArray(value) && !isTypedArray(value);
    const depth = isRecord && Object.keys(value).length > 2 ? -1 : 0;
    return inspect(value, { depth, maxArrayLength: 3, breakLength: Number.POSITIVE_INFINITY, ...options });
  };
  if (isMapIterator(data) || isSetIterator(data)) return draw(collectionColumns(...previewEntries(data), show));
  if (isMap(data)) return draw(collectionColumns([...data].flat(), true, show));
  if (isSet(data)) return draw(collectionColumns([...data], false, show));
  return draw(recordColumns(data, chosen, show));
}
