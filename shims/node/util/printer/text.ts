// Quoting, measuring and counting: the parts of printing that need no options.

import { validateString } from "../../../internal/validate.ts";

// With the `u` flag, the surrogate range matches only those that have no partner.
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what must be escaped
const UNPRINTABLE = /[\0-\x1f\\\x7f-\x9f\ud800-\udfff]/gu;
const SHORT_ESCAPES: Record<string, string> = {
  "\b": "\\b",
  "\t": "\\t",
  "\n": "\\n",
  "\f": "\\f",
  "\r": "\\r",
  "\\": "\\\\",
};

function escapeCharacter(character: string): string {
  const hex = character.charCodeAt(0).toString(16);
  return SHORT_ESCAPES[character] ?? (hex.length > 2 ? `\\u${hex}` : `\\x${hex.toUpperCase().padStart(2, "0")}`);
}

export function escapeForSingleQuotes(text: string): string {
  return text.replace(UNPRINTABLE, escapeCharacter).replaceAll("'", "\\'");
}

/** Picks the first kind of quote that the text does not contain. */
export function quote(text: string): string {
  const escaped = text.replace(UNPRINTABLE, escapeCharacter);
  if (!text.includes("'")) return `'${escaped}'`;
  if (!text.includes('"')) return `"${escaped}"`;
  if (!text.includes("`") && !text.includes("${")) return `\`${escaped}\``;
  return `'${escaped.replaceAll("'", "\\'")}'`;
}

export function numberText(value: number | bigint, separate: boolean): string {
  const text = Object.is(value, -0) ? "-0" : typeof value === "bigint" ? `${value}n` : `${value}`;
  if (!separate || text.includes("e")) return text;
  const [whole, fraction] = text.split(".");
  const grouped = whole.replace(/(?<=\d)(?=(?:\d{3})+n?$)/g, "_");
  return fraction === undefined ? grouped : `${grouped}.${fraction.replace(/\d{3}(?=\d)/g, "$&_")}`;
}

export const counted = (count: number, noun: string) => `${count} ${noun}${count > 1 ? "s" : ""}`;

export function hexPreview(bytes: Uint8Array, limit: number): string {
  const pairs: string[] = [];
  for (let index = 0; index < bytes.length && index + 1 <= limit; index++) {
    pairs.push(bytes[index].toString(16).padStart(2, "0"));
  }
  return pairs.join(" ") + (bytes.length > limit ? ` ... ${counted(bytes.length - limit, "more byte")}` : "");
}

const OPERATING_SYSTEM_COMMAND = String.raw`\x1b\][^]*?(?:\x07|\x1b\\|\x9c)`;
const CONTROL_SEQUENCE = String.raw`[\x1b\x9b][[\]()#;?]*(?:\d{1,4}(?:[;:]\d{0,4})*)?[\dA-PR-TZcf-nq-uy=><~]`;
const TERMINAL_SEQUENCE = new RegExp(`${OPERATING_SYSTEM_COMMAND}|${CONTROL_SEQUENCE}`, "g");

export function stripVTControlCharacters(text: string): string {
  validateString(text, "str");
  return text.replace(TERMINAL_SEQUENCE, "");
}

const ZERO_WIDTH = /(?!\xad)[\p{Cc}\p{Cf}\p{Me}\p{Mn}\p{Emoji_Modifier}]/u;
/** Emoji, and the blocks that Unicode calls wide or full-width in East Asian text. */
const DOUBLE_WIDTH =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2329\u232a\u2e80-\u303e\u3041-\u3247\u3250-\ua4c6\ua960-\ua97c\uac00-\ud7a3\uf900-\ufaff\ufe10-\ufe19\ufe30-\ufe6b\uff01-\uff60\uffe0-\uffe6\u{16fe0}-\u{1b2fb}\u{1f200}-\u{1f265}\u{20000}-\u{3fffd}]/u;

/** How many columns of a terminal the text takes. */
export function displayWidth(text: string, hasColors = true): number {
  if (!/[^ -~]/.test(text)) return text.length;
  let width = 0;
  for (const character of (hasColors ? stripVTControlCharacters(text) : text).normalize()) {
    if (!ZERO_WIDTH.test(character)) width += DOUBLE_WIDTH.test(character) ? 2 : 1;
  }
  return width;
}
