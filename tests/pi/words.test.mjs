import assert from "node:assert/strict";
import { test } from "node:test";
import { splitWords } from "../../pi/environment/words.ts";

test("quotes and backslashes join words, and nothing is expanded", () => {
  assert.deepEqual(splitWords(`${String.raw` a\ b 'c \' "d \" 'e'"f '' "" $HOME *`}\n😀`), [
    "a b",
    "c \\",
    `d " 'e'f`,
    "$HOME",
    "*",
    "😀",
  ]);
});

test("an open quote or a last backslash is refused", () => {
  assert.throws(() => splitWords("it's"), /a ' is not closed/);
  assert.throws(() => splitWords(`"${"a\\ ".repeat(100_000)}`), /a " is not closed/);
  assert.throws(() => splitWords("a\\"), /ends in a backslash/);
});

test("any words come back from any way of quoting them", () => {
  let seed = 1;
  const below = (bound) => {
    seed = (seed * 48271) % 2147483647;
    return seed % bound;
  };
  const pick = (choices) => choices[below(choices.length)];
  const some = (make) => Array.from({ length: 1 + below(5) }, make);
  const spellings = [
    (piece) => piece.replace(/[\s'"\\]/g, "\\$&"),
    (piece) => `'${piece.replaceAll("'", String.raw`'\''`)}'`,
    (piece) => `"${piece.replace(/["\\]/g, "\\$&")}"`,
  ];
  for (let round = 0; round < 2000; round++) {
    const words = some(() => some(() => some(() => pick([..."a$&-é😀 \t\n'\"\\"])).join("")));
    const line = words.map((pieces) => pieces.map((piece) => pick(spellings)(piece)).join("")).join(pick([" ", "\t "]));
    assert.deepEqual(
      splitWords(line),
      words.map((pieces) => pieces.join("")),
      line,
    );
  }
});
