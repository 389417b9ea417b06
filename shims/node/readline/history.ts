import type { ReadLineOptions } from "node:readline";
import { validateArray, validateNumber } from "../../internal/validate.ts";

/** The lines entered so far, newest first, and the place reached in browsing them. */
export class History {
  lines: string[];
  size: number;
  readonly removesDuplicates: boolean;
  /** -1 while the line being typed is shown. */
  index = -1;

  constructor({ history = [], historySize = 30, removeHistoryDuplicates }: Partial<ReadLineOptions>) {
    validateArray(history, "history");
    validateNumber(historySize, "historySize", 0);
    this.lines = history;
    this.size = historySize;
    this.removesDuplicates = Boolean(removeHistoryDuplicates);
  }

  /** Returns whether the line is one that history keeps. */
  add(line: string): boolean {
    this.index = -1;
    if (this.size === 0 || line.trim() === "") return false;
    if (this.lines[0] === line) return true;
    const duplicate = this.removesDuplicates ? this.lines.indexOf(line) : -1;
    if (duplicate >= 0) this.lines.splice(duplicate, 1);
    if (this.lines.unshift(line) > this.size) this.lines.pop();
    return true;
  }

  /** The next older (1) or newer (-1) line that starts with `prefix`; past either end, the prefix. */
  step(direction: 1 | -1, prefix: string, shown: string): string | undefined {
    const { lines } = this;
    let index = this.index + direction;
    if (lines.length === 0 || index < -1 || index > lines.length) return undefined;
    while (index in lines && (!lines[index].startsWith(prefix) || lines[index] === shown)) index += direction;
    this.index = index;
    return lines[index] ?? prefix;
  }
}
