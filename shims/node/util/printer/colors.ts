// ANSI colours: the codes by name, and which kind of value gets which.

export const colors: Record<string, [open: number, close: number] | undefined> = Object.assign(Object.create(null), {
  reset: [0, 0],
  bold: [1, 22],
  dim: [2, 22],
  italic: [3, 23],
  underline: [4, 24],
  blink: [5, 25],
  inverse: [7, 27],
  hidden: [8, 28],
  strikethrough: [9, 29],
  doubleunderline: [21, 24],
});

const HUES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const BRIGHT_HUES = HUES.map((hue) => (hue === "black" ? "gray" : `${hue}Bright`));

function defineHues(names: string[], firstCode: number): void {
  for (const [index, name] of names.entries()) colors[name] = [firstCode + index, 39];
  for (const [index, name] of names.entries()) {
    colors[`bg${name[0].toUpperCase()}${name.slice(1)}`] = [firstCode + 10 + index, 49];
  }
}

defineHues(HUES, 30);
Object.assign(colors, { framed: [51, 54], overlined: [53, 55] });
defineHues(BRIGHT_HUES, 90);

const ALIASES = {
  gray: ["grey", "blackBright"],
  bgGray: ["bgGrey", "bgBlackBright"],
  dim: ["faint"],
  strikethrough: ["crossedout", "strikeThrough", "crossedOut"],
  hidden: ["conceal"],
  inverse: ["swapColors", "swapcolors"],
  doubleunderline: ["doubleUnderline"],
};
for (const [name, aliases] of Object.entries(ALIASES)) {
  for (const alias of aliases) {
    Object.defineProperty(colors, alias, {
      configurable: true,
      get: () => colors[name],
      set(codes) {
        colors[name] = codes;
      },
    });
  }
}

export function paint(text: string, color: string): string {
  const codes = colors[color];
  return codes === undefined ? text : `\x1b[${codes[0]}m${text}\x1b[${codes[1]}m`;
}

function highlightRegExp(literal: string): string {
  const { highlight } = require("./regexp.ts") as typeof import("./regexp.ts");
  return highlight(literal, highlightRegExp.colors?.length > 0 ? highlightRegExp.colors : REGEXP_PALETTE);
}
const REGEXP_PALETTE = ["green", "red", "yellow", "cyan", "magenta"];
highlightRegExp.colors = [...REGEXP_PALETTE];

export const styles: Record<string, string | ((text: string) => string) | undefined> = Object.assign(
  Object.create(null),
  {
    special: "cyan",
    number: "yellow",
    bigint: "yellow",
    boolean: "yellow",
    undefined: "grey",
    null: "bold",
    string: "green",
    symbol: "green",
    date: "magenta",
    regexp: highlightRegExp,
    module: "underline",
  },
);
