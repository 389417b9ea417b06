import type { Abortable } from "node:events";
import type { AsyncCompleter, Completer } from "node:readline";
import { invalidArgType } from "../../internal/errors.ts";
import { validateBoolean, validateInteger } from "../../internal/validate.ts";
import { nextTick } from "../../runtime/loop.ts";
import Stream from "../stream/index.ts";
import { sequences } from "./cursor.ts";
import { type InterfaceArguments, kAsk, kComplete, Interface as SharedInterface } from "./interface.ts";

class Interface extends SharedInterface {
  question(query: string, options?: Abortable): Promise<string> {
    return new Promise((answer, reject) => this[kAsk]({ query, signal: options?.signal, answer, reject }));
  }

  protected override [kComplete](...[text, callback]: Parameters<AsyncCompleter>): void {
    Promise.try(() => (this.completer as Completer)(text)).then((result) => callback(null, result), callback);
  }
}

/** Cursor movements that are collected and then written at once. */
class Readline {
  readonly #stream: NodeJS.WritableStream;
  readonly #autoCommit: boolean;
  #pending = "";

  constructor(stream: NodeJS.WritableStream, options?: { autoCommit?: boolean }) {
    if (!Stream.isWritable(stream)) throw invalidArgType("stream", "Writable", stream);
    this.#stream = stream;
    this.#autoCommit = options?.autoCommit ?? false;
    validateBoolean(this.#autoCommit, "options.autoCommit");
  }

  #add(sequence: string): this {
    if (!this.#autoCommit) this.#pending += sequence;
    else if (sequence) nextTick(() => this.#stream.write(sequence));
    return this;
  }

  cursorTo(x: number, y?: number): this {
    validateInteger(x, "x");
    if (y != null) validateInteger(y, "y");
    return this.#add(sequences.cursorTo(x, y));
  }

  moveCursor(dx: number, dy: number): this {
    if (!dx && !dy) return this;
    validateInteger(dx, "dx");
    validateInteger(dy, "dy");
    return this.#add(sequences.moveCursor(dx, dy));
  }

  clearLine(direction: number): this {
    validateInteger(direction, "dir", -1, 1);
    return this.#add(sequences.clearLine(direction));
  }

  clearScreenDown(): this {
    return this.#add(sequences.clearScreenDown());
  }

  commit(): Promise<unknown> {
    const pending = this.#pending;
    this.rollback();
    return new Promise((resolve) => this.#stream.write(pending, resolve));
  }

  rollback(): this {
    this.#pending = "";
    return this;
  }
}

export default { Interface, Readline, createInterface: (...args: InterfaceArguments) => new Interface(...args) };
