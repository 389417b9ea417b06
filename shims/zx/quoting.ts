const PLAIN_WORD = /^[\w/.\-@:=]+$/;

export function quoteForPosix(value: string): string {
  return PLAIN_WORD.test(value) ? value : `'${value.replaceAll("'", `'\\''`)}'`;
}

/** Whether a value that needs quoting stands inside the template's own quotes, where zx's become text. */
export function isQuotedTwice(pieces: readonly string[], values: readonly unknown[]): boolean {
  // Quotes start afresh inside `$( )`, so what is open is a stack.
  const open: string[] = [];
  return values.some((value, index) => {
    for (const [token] of pieces[index].matchAll(/\\.|\$\(|["')]/gs)) {
      const inner = open.at(-1);
      if (token === inner) open.pop();
      else if (inner !== "'" && token === "$(") open.push(")");
      else if (inner !== "'" && inner !== '"' && (token === "'" || token === '"')) open.push(token);
    }
    return /["']/.test(open.at(-1) ?? "") && typeof value === "string" && !PLAIN_WORD.test(value);
  });
}
