/** Where a line breaks the grammar, with the code and reason that Node gives. */
export class Violation {
  readonly code: string;
  readonly reason: string;
  readonly index: number;

  constructor(code: string, reason: string, index: number) {
    this.code = `HPE_${code}`;
    this.reason = reason;
    this.index = index;
  }
}

/** Thrown when a line is right as far as it has arrived. */
export const INCOMPLETE = Symbol("incomplete");

/** A cursor over a line that may still lack its end, so that a wrong byte is refused as soon as it arrives. */
export class Line {
  readonly text: string;
  readonly lenient: boolean;
  index = 0;

  constructor(text: string, lenient: boolean) {
    this.text = text;
    this.lenient = lenient;
  }

  peek(): string {
    if (this.index >= this.text.length) throw INCOMPLETE;
    return this.text[this.index];
  }

  /** Takes a run of characters once its end is known. The pattern is sticky and also matches nothing. */
  run(pattern: RegExp): string {
    const start = this.index;
    pattern.lastIndex = start;
    pattern.test(this.text);
    this.index = pattern.lastIndex;
    this.peek();
    return this.text.slice(start, this.index);
  }

  accept(character: string): boolean {
    if (this.peek() !== character) return false;
    this.index++;
    return true;
  }

  expect(characters: string, code: string, reason: string): void {
    for (const character of characters) if (!this.accept(character)) this.reject(code, reason);
  }

  digit(code: string, reason: string): number {
    const character = this.peek();
    if (character < "0" || character > "9") this.reject(code, reason);
    this.index++;
    return Number(character);
  }

  atEnd(): boolean {
    const character = this.peek();
    return character === "\r" || character === "\n";
  }

  /** Takes the CRLF. `what` names what it follows. */
  end(what: string, missingFeedCode = "STRICT"): void {
    if (this.accept("\r")) {
      const wording = missingFeedCode === "STRICT" ? "Expected" : "Missing expected";
      this.expect("\n", missingFeedCode, `${wording} LF after ${what}`);
    } else if (!this.lenient || !this.accept("\n")) {
      this.reject("CR_EXPECTED", `Missing expected CR after ${what}`);
    }
  }

  reject(code: string, reason: string, index = this.index): never {
    throw new Violation(code, reason, index);
  }
}
