// Colours a regular expression: each piece by how deep it is nested, shifted by its kind.

import { colors, paint } from "./colors.ts";

/** A pattern, how many palette steps from the current depth each group takes, and the change in depth. */
type Rule = [pattern: RegExp, shifts: number[], nesting?: number];

const BRACED_ESCAPE: Rule = [/^(\\[upP]\{)([^}]*)(\})/, [0, 1, 0]];
const ESCAPE = /^(\\[upP]\{|\\x..|\\\d+|\\.)/s;

const OUTSIDE_CLASS: Rule[] = [
  BRACED_ESCAPE,
  [/^(\\k<)([^>]*)(>)/, [-1, 0, -1]],
  [ESCAPE, [1]],
  [/^(\()(\?(?:[:=!]|<[=!]))/, [0, 0], 1],
  [/^(\()(\?<)([^>]*)(>)/, [0, 0, 1, 0], 1],
  [/^(\()(\??)/, [0, 1], 1],
  [/^(\[)(-?)/, [0, 1], 1],
  [/^(\))/, [-1], -1],
  [/^(\{)(?=[\d,])(\d*)(,?)(\d*)(\})/, [0, 2, 1, 2, 0]],
  [/^([|+*?,^$])/, [3]],
  [/^(\.)/, [2]],
  [/^(\/)(\w*)$/, [-1, 0]],
  [/^(.)/s, [1]],
];

const INSIDE_CLASS: Rule[] = [
  BRACED_ESCAPE,
  [/^(\\x..|\\.)/s, [0]],
  [/^(\])/, [-1], -1],
  [/^(-)(?!\])/, [1]],
  [/^(.)/s, [0]],
];

export function highlight(literal: string, colorNames: string[]): string {
  const palette = colorNames.filter((name) => colors[name]);
  const tint = (text: string, step: number) => paint(text, palette[step % palette.length] ?? palette[0]);
  let result = tint("/", 0);
  let depth = 1;
  let inClass = false;
  for (let rest = literal.slice(1); rest !== ""; ) {
    const rules: Rule[] = inClass ? INSIDE_CLASS : OUTSIDE_CLASS;
    const [pattern, shifts, nesting = 0] = rules.find(([candidate]) => candidate.test(rest)) as Rule;
    const [whole, ...pieces] = pattern.exec(rest) as RegExpExecArray;
    result += pieces.map((piece, index) => (piece ? tint(piece, depth + shifts[index]) : "")).join("");
    if (nesting !== 0) inClass = whole.startsWith("[");
    depth += nesting;
    rest = rest.slice(whole.length);
  }
  return result;
}
