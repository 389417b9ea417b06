import type { Abortable } from "node:events";
import type { AsyncCompleter, Completer } from "node:readline";
import { hiddenProxy } from "../../internal/hidden-proxy.ts";
import { clearLine, clearScreenDown, cursorTo, moveCursor } from "./cursor.ts";
import { type InterfaceArguments, kAsk, kComplete, Interface as SharedInterface } from "./interface.ts";
import { emitKeypressEvents } from "./keypress.ts";
import promises from "./promises.ts";

type Answer = (line: string) => void;

class Interface extends SharedInterface {
  question(query: string, options?: Abortable | Answer, callback?: Answer): void {
    const [signal, answer] = typeof options === "function" ? [undefined, options] : [options?.signal, callback];
    if (typeof answer === "function") this[kAsk]({ query, signal, answer });
  }

  protected override [kComplete](...[text, callback]: Parameters<AsyncCompleter>): void {
    if (this.completer?.length === 2) this.completer(text, callback);
    else callback(null, (this.completer as Completer)(text));
  }
}

Object.assign(Interface.prototype.question, {
  [Symbol.for("nodejs.util.promisify.custom")]: promises.Interface.prototype.question,
});

function createInterface(...args: InterfaceArguments): Interface {
  return new Interface(...args);
}

export default {
  // Node's can be called without `new`.
  Interface: hiddenProxy(Interface, { apply: (_class, _this, args: InterfaceArguments) => createInterface(...args) }),
  clearLine,
  clearScreenDown,
  createInterface,
  cursorTo,
  emitKeypressEvents,
  moveCursor,
  promises,
};
