import { trimBlanks, type Version } from "./grammar.ts";
import type { Line } from "./line.ts";

const listOf = (value: string) => value.toLowerCase().split(",").map(trimBlanks);

/** What a message's fields say about its length and its connection. Refuses what two readers could read differently. */
export class Framing {
  length: number | undefined;
  hasEncoding = false;
  isChunked = false;
  readonly #isRequest: boolean;
  readonly #connectionOptions: string[] = [];
  #namesUpgrade = false;

  constructor(isRequest: boolean) {
    this.#isRequest = isRequest;
  }

  get asksUpgrade(): boolean {
    return this.#namesUpgrade && this.#connectionOptions.includes("upgrade");
  }

  isPersistent({ major, minor }: Version): boolean {
    const options = this.#connectionOptions;
    return major > 0 && minor > 0 ? !options.includes("close") : options.includes("keep-alive");
  }

  note(name: string, value: string, line: Line): void {
    switch (name.toLowerCase()) {
      case "content-length":
        this.#noteLength(value, line, name.length + 1);
        break;
      case "transfer-encoding":
        this.#noteEncoding(value, line, name.length + 1);
        break;
      case "connection":
      case "proxy-connection":
        for (const option of listOf(value)) this.#connectionOptions.push(option);
        break;
      case "upgrade":
        this.#namesUpgrade ||= value !== "";
    }
  }

  #noteLength(value: string, line: Line, index: number): void {
    const refuse = (reason: string) => line.reject("INVALID_CONTENT_LENGTH", reason, index);
    if (this.hasEncoding && !line.lenient) refuse("Content-Length can't be present with Transfer-Encoding");
    if (value === "") refuse("Empty Content-Length");
    if (this.length !== undefined) line.reject("UNEXPECTED_CONTENT_LENGTH", "Duplicate Content-Length", index);
    if (/\D/.test(value)) refuse("Invalid character in Content-Length");
    this.length = Number(value);
    if (!Number.isSafeInteger(this.length)) refuse("Content-Length overflow");
  }

  #noteEncoding(value: string, line: Line, index: number): void {
    const refuse = (reason: string) => line.lenient || line.reject("INVALID_TRANSFER_ENCODING", reason, index);
    if (this.length !== undefined) refuse("Transfer-Encoding can't be present with Content-Length");
    if (value === "") refuse("Empty Transfer-Encoding");
    // Node takes this for another coding, so it would end the body elsewhere.
    if (/chunked *\t/i.test(line.text)) refuse("Invalid `Transfer-Encoding` header value");
    this.hasEncoding = true;
    for (const coding of listOf(value)) {
      if (this.isChunked && this.#isRequest) refuse("Invalid `Transfer-Encoding` header value");
      this.isChunked = coding === "chunked";
    }
  }
}
