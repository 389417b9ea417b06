// Names the keys behind the characters and escape sequences that a terminal sends.
import type { Key } from "node:readline";

export const ESCAPE = "\x1b";

export type DecodedKey = Key & { sequence: string; code?: string };

/** The last letter of `ESC [ A` or `ESC O A`. */
const BY_LETTER: Record<string, string | undefined> = {
  A: "up",
  B: "down",
  C: "right",
  D: "left",
  E: "clear",
  F: "end",
  H: "home",
  P: "f1",
  Q: "f2",
  R: "f3",
  S: "f4",
};

/** The number in `ESC [ 3 ~`. */
const BY_NUMBER: Record<string, string | undefined> = {
  1: "home",
  2: "insert",
  3: "delete",
  4: "end",
  5: "pageup",
  6: "pagedown",
  7: "home",
  8: "end",
  11: "f1",
  12: "f2",
  13: "f3",
  14: "f4",
  15: "f5",
  17: "f6",
  18: "f7",
  19: "f8",
  20: "f9",
  21: "f10",
  23: "f11",
  24: "f12",
  200: "paste-start",
  201: "paste-end",
};

const BY_CHARACTER: Record<string, string | undefined> = {
  "\r": "return",
  "\n": "enter",
  "\t": "tab",
  "\b": "backspace",
  "\x7f": "backspace",
  " ": "space",
  [ESCAPE]: "escape",
};

// What follows the escape character: all that may lead up to a sequence's last character.
const LEAD = /^(?:O\d?|\[\[?\d{0,3}(?:;\d?)?)/;

/** The length of the key at the start of `text`, or 0 if more of it is still to come. */
export function keyLength(text: string): number {
  let length = 0;
  while (length < 2 && text[length] === ESCAPE) length++;
  if (length > 0) length += LEAD.exec(text.slice(length, length + 8))?.[0].length ?? 0;
  const last = text.codePointAt(length);
  return last === undefined ? 0 : length + (last > 0xffff ? 2 : 1);
}

function describeCode(code: string): Key {
  const [, introducer, number, last] = /^(O|\[\[?)(\d*)(.)$/su.exec(code) ?? [];
  if (number) {
    // rxvt marks Shift with `$` and Ctrl with `^`.
    return "~$^".includes(last) ? { name: BY_NUMBER[number], shift: last === "$", ctrl: last === "^" } : {};
  }
  if (introducer === "[[") return /[A-E]/.test(last) ? { name: `f${"ABCDE".indexOf(last) + 1}` } : {};
  if (code === "[Z") return { name: "tab", shift: true };
  if (/[a-e]/.test(last)) {
    return { name: BY_LETTER[last.toUpperCase()], shift: introducer === "[", ctrl: introducer === "O" };
  }
  return { name: BY_LETTER[last] };
}

function decodeSequence(sequence: string, body: string): DecodedKey {
  const numbered = /^(\[\[?\d+)(?:;(\d))?([~^$])$/.exec(body);
  const [, head, modifier, last] = numbered ?? /^(O|\[\[?)(?:(?:\d;)?(\d))?([a-z])$/i.exec(body) ?? [];
  const code = head ? head + last : body;
  const bits = Number(modifier ?? 1) - 1;
  const { name = "undefined", ctrl, shift } = describeCode(code);
  return {
    sequence,
    name,
    ctrl: Boolean(ctrl || bits & 4),
    meta: Boolean(bits & 10),
    shift: Boolean(shift || bits & 1),
    code,
  };
}

export function decodeKey(sequence: string): DecodedKey {
  const meta = sequence.startsWith(ESCAPE);
  const body = sequence.replaceAll(ESCAPE, "") || ESCAPE;
  if (meta && body.length > 1 && LEAD.test(body)) return decodeSequence(sequence, body);
  const key: DecodedKey = { sequence, name: BY_CHARACTER[body], ctrl: false, meta, shift: false };
  if (key.name) return key;
  if (!meta && body <= "\x1a") return { ...key, name: String.fromCharCode(body.charCodeAt(0) + 96), ctrl: true };
  if (/^[0-9a-z]$/i.test(body)) return { ...key, name: body.toLowerCase(), shift: /[A-Z]/.test(body) };
  return key;
}
