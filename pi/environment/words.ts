// A command's arguments.

const WORD = /(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|(\S)/gs;
const QUOTED = /\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"/gs;

/** Splits at white space, with quotes and backslashes. Nothing is expanded, and an empty word is dropped. */
export function splitWords(line: string): string[] {
  const words = Array.from(line.matchAll(WORD), ([word, stray]) => {
    if (stray === "\\") throw new Error("the line ends in a backslash; double it");
    if (stray) throw new Error(`a ${stray} is not closed; close it, or write \\${stray}`);
    return word.replace(QUOTED, (_, escaped, single, double) => escaped ?? single ?? double.replace(/\\(.)/gs, "$1"));
  });
  return words.filter((word) => word !== "");
}

/** Takes `--local` out of the words, and gives it apart, since all the others go behind `--`. */
export function splitLocal(words: string[]): [flags: string[], rest: string[]] {
  const rest = words.filter((word) => word !== "--local");
  return [rest.length < words.length ? ["--local"] : [], rest];
}
