// What the callback and the promise Interface share: input becomes lines, and lines answer questions.
import type { AsyncCompleter, Completer, CursorPos, Key, ReadLineOptions } from "node:readline";
import { AbortError, invalidArgValue, nodeError } from "../../internal/errors.ts";
import { validateAbortSignal, validateString, validateUint32 } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import { addAbortListener, EventEmitter } from "../events/index.ts";
import { iterateEvents } from "../events/waiting.ts";
import process from "../process/index.ts";
import stringDecoder from "../string_decoder.ts";
import { Editor, type EditorHost, LINE_ENDING } from "./editor.ts";
import { History } from "./history.ts";
import { DEFAULT_ESCAPE_TIMEOUT_MS, emitKeypressEvents } from "./keypress.ts";
import { positionAfter } from "./layout.ts";

type Input = NodeJS.ReadableStream & { setRawMode?(raw: boolean): void };
type Output = NodeJS.WritableStream & { isTTY?: boolean; columns?: number };

export type InterfaceArguments = [
  inputOrOptions: Input | ReadLineOptions,
  output?: Output,
  completer?: Completer | AsyncCompleter,
  terminal?: boolean,
];

export interface Question {
  query: string;
  signal?: AbortSignal;
  answer(line: string): void;
  reject?(error: Error): void;
}

export const kAsk = Symbol("ask");
export const kComplete = Symbol("complete");

const MIN_CRLF_DELAY_MS = 100;
/** The async iterator pauses the input while more lines than this are unread. */
const MAX_UNREAD_LINES = 1024;

function optionsOf([input, output, completer, terminal]: InterfaceArguments): ReadLineOptions {
  const options = Object(input).input
    ? (input as ReadLineOptions)
    : { input: input as Input, output, completer, terminal };
  const { tabSize, signal, escapeCodeTimeout } = options as ReadLineOptions;
  if (tabSize !== undefined) validateUint32(tabSize, "tabSize", true);
  if (signal) validateAbortSignal(signal, "options.signal");
  if (escapeCodeTimeout !== undefined && !Number.isFinite(escapeCodeTimeout)) {
    throw invalidArgValue("input.escapeCodeTimeout", escapeCodeTimeout);
  }
  if (options.completer !== undefined && typeof options.completer !== "function") {
    throw invalidArgValue("completer", options.completer);
  }
  return options;
}

export abstract class Interface extends EventEmitter {
  input: Input;
  output: Output | undefined;
  completer: Completer | AsyncCompleter | undefined;
  terminal: boolean;
  crlfDelay: number;
  escapeCodeTimeout: number;
  tabSize: number;
  line = "";
  cursor = 0;
  isCompletionEnabled = true;
  paused = false;
  declare closed?: boolean;

  readonly #decoder = new stringDecoder.StringDecoder("utf8");
  readonly #history: History;
  readonly #editor: Editor;
  #prompt: string;
  #question: (Question & { withdraw(): void }) | undefined;
  #unfinishedLine = "";
  #returnAt: number | undefined;
  #lines: NodeJS.AsyncIterator<string> | undefined;

  constructor(...args: InterfaceArguments) {
    super();
    const options = optionsOf(args);
    this.input = options.input;
    this.output = options.output;
    this.completer = options.completer;
    this.terminal = Boolean(options.terminal ?? this.output?.isTTY);
    this.crlfDelay = Math.max(MIN_CRLF_DELAY_MS, options.crlfDelay || 0);
    this.escapeCodeTimeout = options.escapeCodeTimeout ?? DEFAULT_ESCAPE_TIMEOUT_MS;
    this.tabSize = options.tabSize ?? 8;
    this.#prompt = options.prompt ?? "> ";
    this.#history = new History(options);
    this.#editor = new Editor(this, {
      submit: () => this.#submitEditedLine(),
      interrupt: (keys) => this.#interrupt(keys),
      browse: (direction, prefix) => this.#history.step(direction, prefix, this.line),
      complete: (text, callback) => this[kComplete](text, callback),
    });
    this.#connect();
    const { signal } = options;
    if (signal?.aborted) nextTick(() => this.close());
    else if (signal) this.once("close", addAbortListener(signal, () => this.close())[Symbol.dispose]);
    this.input.resume();
  }

  protected abstract [kComplete](...args: Parameters<EditorHost["complete"]>): void;

  #connect(): void {
    const { input, output } = this;
    const listen = (source: NodeJS.EventEmitter, event: string, listener: Parameters<typeof source.on>[1]) => {
      source.on(event, listener);
      this.once("close", () => source.removeListener(event, listener));
    };
    listen(input, "error", (error) => this.emit("error", error));
    listen(input, "end", () => {
      const rest = this.terminal ? this.line : this.#unfinishedLine;
      if (rest) this.emit("line", rest);
      this.close();
    });
    if (!this.terminal) {
      listen(input, "data", (data) => this.#receive(data));
      return;
    }
    emitKeypressEvents(input, this);
    listen(input, "keypress", (text, key) => this._ttyWrite(text, key));
    if (output) listen(output, "resize", () => this._refreshLine());
    input.setRawMode?.(true);
  }

  #receive(data: string | Buffer | undefined): void {
    let text = data === undefined ? "" : this.#decoder.write(data);
    if (text === "") return;
    const followsReturn = this.#returnAt !== undefined && Date.now() - this.#returnAt <= this.crlfDelay;
    if (followsReturn && text.startsWith("\n")) text = text.slice(1);
    this.#returnAt = text.endsWith("\r") ? Date.now() : undefined;
    const lines = text.split(LINE_ENDING);
    lines[0] = this.#unfinishedLine + lines[0];
    this.#unfinishedLine = lines.pop() ?? "";
    for (const line of lines) this.#deliver(line);
  }

  #deliver(line: string): void {
    const question = this.#question;
    question?.withdraw();
    if (question) question.answer(line);
    else this.emit("line", line);
  }

  #submitEditedLine(): void {
    const { line } = this;
    if (this.#history.add(line)) this.emit("history", this.history);
    this.clearLine();
    this.#deliver(line);
  }

  #interrupt(keys: string): void {
    this.close();
    this.#question?.reject?.(new AbortError(`Aborted with ${keys}`));
  }

  #ensureOpen(): void {
    if (this.closed) throw nodeError(Error, "ERR_USE_AFTER_CLOSE", "readline was closed");
  }

  protected [kAsk](question: Question): void {
    const { signal } = question;
    if (signal) validateAbortSignal(signal, "options.signal");
    const reject = () => question.reject?.(new AbortError(undefined, { cause: signal?.reason }));
    if (signal?.aborted) {
      reject();
      return;
    }
    this.#ensureOpen();
    // While one question waits, another only repeats it.
    if (!this.#question) {
      const earlierPrompt = this.#prompt;
      const onAbort = () => {
        withdraw();
        this.clearLine();
        reject();
      };
      const abortListener = signal && addAbortListener(signal, onAbort);
      const withdraw = () => {
        abortListener?.[Symbol.dispose]();
        this.#question = undefined;
        this.setPrompt(earlierPrompt);
      };
      this.#question = { ...question, withdraw };
      this.setPrompt(question.query);
    }
    this.prompt();
  }

  get columns(): number {
    return this.output?.columns || Number.POSITIVE_INFINITY;
  }

  get history(): string[] {
    return this.#history.lines;
  }

  set history(lines: string[]) {
    this.#history.lines = lines;
  }

  get historyIndex(): number {
    return this.#history.index;
  }

  get historySize(): number {
    return this.#history.size;
  }

  setPrompt(prompt: string): void {
    this.#prompt = prompt;
  }

  getPrompt(): string {
    return this.#prompt;
  }

  prompt(preserveCursor?: boolean): void {
    if (this.paused) this.resume();
    if (this.terminal && process.env.TERM !== "dumb") {
      if (!preserveCursor) this.cursor = 0;
      this._refreshLine();
    } else {
      this._writeToOutput(this.#prompt);
    }
  }

  pause(): this | undefined {
    this.#ensureOpen();
    if (this.paused) return undefined;
    this.input.pause();
    this.paused = true;
    this.emit("pause");
    return this;
  }

  resume(): this | undefined {
    this.#ensureOpen();
    if (!this.paused) return undefined;
    this.input.resume();
    this.paused = false;
    this.emit("resume");
    return this;
  }

  close(): void {
    if (this.closed) return;
    this.pause();
    if (this.terminal) this.input.setRawMode?.(false);
    this.closed = true;
    this.emit("close");
  }

  write(data: string | Buffer | undefined, key?: Key): void {
    this.#ensureOpen();
    if (this.paused) this.resume();
    if (this.terminal) this._ttyWrite(data, key);
    else this.#receive(data);
  }

  clearLine(): void {
    this.#editor.startNewLine();
  }

  getCursorPos(): CursorPos {
    return this._getDisplayPos(this.#prompt + this.line.slice(0, this.cursor));
  }

  [Symbol.asyncIterator](): NodeJS.AsyncIterator<string> {
    const options = { close: ["close"], highWaterMark: MAX_UNREAD_LINES };
    this.#lines ??= iterateEvents(this, "line", options, ([line]) => line as string);
    return this.#lines;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  // Prompt libraries call or replace the methods below, for instance to hide a password.

  _writeToOutput(text: string): void {
    validateString(text, "stringToWrite");
    this.output?.write(text);
  }

  _ttyWrite(text: unknown, key?: Key | null): void {
    this.#editor.press(typeof text === "string" ? text : undefined, key ?? {});
  }

  _refreshLine(): void {
    this.#editor.refresh();
  }

  _insertString(text: string): void {
    this.#editor.insert(text);
  }

  _moveCursor(distance: number): void {
    this.#editor.move(distance);
  }

  _getCursorPos(): CursorPos {
    return this.getCursorPos();
  }

  _getDisplayPos(text: string): CursorPos {
    return positionAfter(text, this.columns, this.tabSize);
  }
}
