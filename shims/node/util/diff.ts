// util.diff, by Myers' algorithm. node:assert builds its messages on it too.

import { validateString } from "../../internal/validate.ts";

/** 1: only in `actual`. -1: only in `expected`. 0: in both. */
export type Edit = [side: -1 | 0 | 1, item: string];

/** Where the paths with some number of edits end in `actual`, by how many of those were its items. */
type Frontier = Int32Array;

/** Whether the best path with `taken` of its `edits` from `actual` got its last from `expected`. */
function comesFromExpected(previous: Frontier, taken: number, edits: number): boolean {
  return taken === 0 || (taken < edits && previous[taken - 1] < previous[taken]);
}

/** `merge` gives the item to show for two that count as equal, and otherwise `undefined`. */
export function shortestEdits(
  actual: ArrayLike<string>,
  expected: ArrayLike<string>,
  merge = (left: string, right: string): string | undefined => (left === right ? left : undefined),
): Edit[] {
  const history: Frontier[] = [];
  for (let edits = 0, previous: Frontier = new Int32Array(1); ; edits++) {
    const frontier = new Int32Array(edits + 1);
    for (let taken = 0; taken <= edits; taken++) {
      let x = comesFromExpected(previous, taken, edits) ? previous[taken] : previous[taken - 1] + 1;
      let y = x + edits - 2 * taken;
      for (; x < actual.length && y < expected.length && merge(actual[x], expected[y]) !== undefined; y++) x++;
      frontier[taken] = x;
      if (x >= actual.length && y >= expected.length) return retrace(taken);
    }
    history.push(frontier);
    previous = frontier;
  }

  function retrace(takenInAll: number): Edit[] {
    const result: Edit[] = [];
    let [x, y, taken] = [actual.length, expected.length, takenInAll];
    const keepBackTo = (start: number) => {
      while (x > start) result.push([0, merge(actual[--x], expected[--y]) as string]);
    };
    for (let edits = history.length; edits > 0; edits--) {
      const previous = history[edits - 1];
      if (comesFromExpected(previous, taken, edits)) {
        keepBackTo(previous[taken]);
        result.push([-1, expected[--y]]);
      } else {
        keepBackTo(previous[--taken] + 1);
        result.push([1, actual[--x]]);
      }
    }
    keepBackTo(0);
    return result.reverse();
  }
}

function validateText(value: unknown, name: string): asserts value is string | string[] {
  if (!Array.isArray(value)) validateString(value, name);
  else for (const [index, item] of value.entries()) validateString(item, `${name}[${index}]`);
}

export function diff(actual: unknown, expected: unknown): Edit[] {
  if (actual === expected) return [];
  validateText(actual, "actual");
  validateText(expected, "expected");
  return shortestEdits(actual, expected);
}
