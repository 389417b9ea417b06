// Cuts a stream of bytes into HTTP/1 messages. It holds at most one bounded line, and a bounded head.
import { Buffer } from "../../buffer/index.ts";
import { MAX_HEADER_SIZE } from "../constants.ts";
import { type ParsingOptions, type Validation, validationOf } from "../validation.ts";
import { Framing } from "./framing.ts";
import * as grammar from "./grammar.ts";
import { INCOMPLETE, Line, Violation } from "./line.ts";

export interface Head extends grammar.StartLine {
  rawHeaders: string[];
  upgrade: boolean;
  keepAlive: boolean;
}

export interface Receiver {
  onBegin?(): void;
  /** One of the other methods has thrown. The rest of the input waits for the next `execute`. */
  onInterrupted?(): void;
  onHead(head: Head): void;
  onBody(chunk: Buffer): void;
  onEnd(rawTrailers: string[]): void;
}

export type ParseError = Error & { code: string; reason: string; bytesParsed: number; rawPacket?: Buffer };

type State =
  | "between"
  | "start-line"
  | "headers"
  | "head-delivered"
  | "sized-body"
  | "body-until-close"
  | "chunk-size"
  | "chunk-data"
  | "chunk-end"
  | "trailers"
  | "closed"
  | "stopped";

const CR = 13;
const LF = 10;
const MAX_CHUNK_EXTENSIONS = 16 * 1024;
// Limits count targets, names and values. This is the room that a line gets for the rest.
const LINE_PUNCTUATION = 32;
const FIELD_PUNCTUATION = ": ".length;
const NOTHING = Buffer.alloc(0);

const headerOverflow = () => new Violation("HEADER_OVERFLOW", "Header overflow", Number.POSITIVE_INFINITY);

export class Parser {
  readonly #receiver: Receiver;
  readonly #isRequest: boolean;
  readonly #validation: Validation;
  readonly #maxHeadSize: number;
  #state: State = "between";
  #input: Buffer = NOTHING;
  #offset = 0;
  #isRunning = false;
  #failure: Violation | undefined;
  #partialLine = "";

  #start: grammar.StartLine = { major: 1, minor: 1 };
  #framing = new Framing(false);
  #fields: string[] = [];
  #headSize = 0;
  #remaining = 0;
  #keepAlive = true;
  #skipsBody = false;
  #isLast = false;

  constructor(kind: "request" | "response", options: ParsingOptions, receiver: Receiver) {
    this.#receiver = receiver;
    this.#isRequest = kind === "request";
    this.#validation = validationOf(options);
    this.#maxHeadSize = options.maxHeaderSize || MAX_HEADER_SIZE;
  }

  get isStopped(): boolean {
    return this.#state === "stopped";
  }

  /** For `onHead`: this message has no body, whatever its fields say. */
  skipBody(): void {
    this.#skipsBody = true;
  }

  /** For `onHead`: what follows this message is another protocol. */
  stopAfterMessage(): void {
    this.#isLast = true;
  }

  stop(): void {
    this.#state = "stopped";
  }

  /** The bytes that were left when it stopped. */
  rest(): Buffer {
    return this.#input.subarray(this.#offset);
  }

  /** Once it has failed, it gives the same failure for all further input. */
  execute(chunk: Buffer): ParseError | undefined {
    if (this.#failure) return this.#describe(this.#failure, chunk, 0);
    // Input is left over when a receiver has thrown, or has caused this call.
    this.#input = this.#offset < this.#input.length ? Buffer.concat([this.rest(), chunk]) : chunk;
    this.#offset = 0;
    if (this.#isRunning) return undefined;
    this.#isRunning = true;
    try {
      while (this.#step());
      if (!this.isStopped) this.#input = NOTHING;
      return undefined;
    } catch (thrown) {
      if (!(thrown instanceof Violation)) {
        this.#receiver.onInterrupted?.();
        throw thrown;
      }
      this.#failure = thrown;
      return this.#describe(thrown, chunk, this.#offset - this.#partialLine.length + thrown.index);
    } finally {
      this.#isRunning = false;
    }
  }

  /** The peer has sent all that it will. */
  finish(): ParseError | undefined {
    if (this.#failure) return undefined;
    if (this.#state === "body-until-close") this.#complete();
    if (this.#state === "between" || this.#state === "closed" || this.#state === "stopped") return undefined;
    return this.#describe(new Violation("INVALID_EOF_STATE", "Invalid EOF state", 0), NOTHING, 0);
  }

  #describe({ code, reason }: Violation, rawPacket: Buffer, position: number): ParseError {
    const bytesParsed = Math.min(Math.max(position, 0), rawPacket.length);
    return Object.assign(new Error(`Parse Error: ${reason}`), { bytesParsed, code, reason, rawPacket });
  }

  #step(): boolean {
    if (this.#state === "head-delivered") this.#beginBody();
    if (this.#offset >= this.#input.length) return false;
    switch (this.#state) {
      case "stopped":
        return false;
      case "between":
      case "closed":
        this.#awaitMessage();
        break;
      case "sized-body":
      case "body-until-close":
      case "chunk-data":
        this.#readBody();
        break;
      default:
        this.#readLine();
    }
    return true;
  }

  #awaitMessage(): void {
    const byte = this.#input[this.#offset];
    if (byte === CR || byte === LF) {
      this.#offset++;
      return;
    }
    if (this.#state === "closed") throw new Violation("CLOSED_CONNECTION", "Data after `Connection: close`", 1);
    this.#state = "start-line";
    this.#framing = new Framing(this.#isRequest);
    this.#headSize = 0;
    this.#skipsBody = false;
    this.#receiver.onBegin?.();
  }

  #readBody(): void {
    const size = Math.min(this.#remaining, this.#input.length - this.#offset);
    const chunk = this.#input.subarray(this.#offset, this.#offset + size);
    this.#offset += size;
    this.#remaining -= size;
    if (this.#remaining === 0 && this.#state === "chunk-data") this.#state = "chunk-end";
    this.#receiver.onBody(chunk);
    if (this.#remaining === 0 && this.#state === "sized-body") this.#complete();
  }

  #readLine(): void {
    const isChunkLine = this.#state === "chunk-size" || this.#state === "chunk-end";
    const room = isChunkLine ? MAX_CHUNK_EXTENSIONS : this.#maxHeadSize - this.#headSize;
    const limit = room + (isChunkLine || this.#state === "start-line" ? LINE_PUNCTUATION : FIELD_PUNCTUATION);
    const lineEnd = Uint8Array.prototype.indexOf.call(this.#input, LF, this.#offset) + 1 || this.#input.length;
    const end = Math.min(lineEnd, this.#offset + limit + 1 - this.#partialLine.length);
    const text = this.#partialLine + this.#input.toString("latin1", this.#offset, end);
    const isTooLong = text.length >= limit && !"\r\n".includes(text[limit - 1]);
    this.#offset = end;
    this.#partialLine = text;
    try {
      // What lies past the limit is never looked at, so the verdict does not depend on how much has arrived.
      this.#interpret(new Line(isTooLong ? text.slice(0, limit) : text, this.#validation === "insecure"));
    } catch (thrown) {
      if (thrown !== INCOMPLETE) throw thrown;
      if (!isTooLong) return;
      if (!isChunkLine) throw headerOverflow();
      throw new Violation("CHUNK_EXTENSIONS_OVERFLOW", "Chunk extensions overflow", limit);
    }
    this.#partialLine = "";
  }

  #interpret(line: Line): void {
    if (this.#state === "start-line") {
      this.#start = this.#isRequest ? grammar.requestLine(line) : grammar.statusLine(line);
      this.#count(this.#start.url ?? this.#start.statusMessage ?? "");
      this.#state = "headers";
    } else if (this.#state === "chunk-size") {
      this.#remaining = grammar.chunkSize(line);
      this.#state = this.#remaining > 0 ? "chunk-data" : "trailers";
    } else if (this.#state === "chunk-end") {
      grammar.endOfChunk(line);
      this.#state = "chunk-size";
    } else if (line.atEnd()) {
      grammar.endOfFields(line);
      this.#partialLine = "";
      if (this.#state === "headers") this.#deliverHead();
      else this.#complete();
    } else if (line.peek() === " " || line.peek() === "\t") {
      this.#continueField(line);
    } else {
      this.#addField(line);
    }
  }

  #addField(line: Line): void {
    const name = grammar.fieldName(line);
    const value = grammar.fieldValue(line, this.#validation);
    this.#count(name + value);
    this.#framing.note(name, value, line);
    this.#fields.push(name, value);
  }

  /** Obsolete line folding. */
  #continueField(line: Line): void {
    if (this.#fields.length === 0) line.reject("UNEXPECTED_SPACE", "Unexpected space after start line");
    const isFraming = /^(content-length|transfer-encoding)$/i.test(this.#fields[this.#fields.length - 2]);
    if (!line.lenient || isFraming) line.reject("INVALID_HEADER_TOKEN", "Unexpected whitespace after header value");
    const more = ` ${grammar.fieldValue(line, this.#validation)}`;
    this.#count(more);
    this.#fields.push(grammar.trimBlanks(this.#fields.pop() + more));
  }

  #count(text: string): void {
    this.#headSize += text.length;
    if (this.#headSize >= this.#maxHeadSize) throw headerOverflow();
  }

  #takeFields(): string[] {
    const fields = this.#fields;
    this.#fields = [];
    this.#headSize = 0;
    return fields;
  }

  #deliverHead(): void {
    const { method, statusCode = 200 } = this.#start;
    const framing = this.#framing;
    this.#skipsBody = method === "CONNECT" || (statusCode >= 100 && statusCode < 200);
    this.#skipsBody ||= statusCode === 204 || statusCode === 304;
    const hasKnownEnd = this.#isRequest || this.#skipsBody || framing.isChunked || framing.length !== undefined;
    this.#keepAlive = hasKnownEnd && framing.isPersistent(this.#start);
    this.#isLast = statusCode === 101;
    this.#state = "head-delivered";
    const upgrade = method === "CONNECT" || (framing.asksUpgrade && (this.#isRequest || statusCode === 101));
    this.#receiver.onHead({ ...this.#start, rawHeaders: this.#takeFields(), upgrade, keepAlive: this.#keepAlive });
  }

  #beginBody(): void {
    const { isChunked, hasEncoding, length } = this.#framing;
    if (this.#skipsBody) {
      this.#complete();
    } else if (isChunked) {
      this.#state = "chunk-size";
    } else if (hasEncoding && this.#isRequest && this.#validation !== "insecure") {
      throw new Violation("INVALID_TRANSFER_ENCODING", "Request has invalid `Transfer-Encoding`", 0);
    } else if (hasEncoding || (length === undefined && !this.#isRequest)) {
      this.#remaining = Number.POSITIVE_INFINITY;
      this.#state = "body-until-close";
    } else if (length) {
      this.#remaining = length;
      this.#state = "sized-body";
    } else {
      this.#complete();
    }
  }

  #complete(): void {
    // A trailer can close the connection too.
    this.#keepAlive &&= this.#framing.isPersistent(this.#start);
    if (this.#isLast) this.#state = "stopped";
    else this.#state = this.#keepAlive || this.#validation === "insecure" ? "between" : "closed";
    this.#receiver.onEnd(this.#takeFields());
  }
}
