// Terminal mode: edits the line key by key, and keeps the screen in step with it.
import type { CompleterResult, Key } from "node:readline";
import { inspect } from "../util/inspect.ts";
import { clearScreenDown, cursorTo, moveCursor } from "./cursor.ts";
import type { Interface } from "./interface.ts";
import { commonPrefix, tabulate } from "./layout.ts";

/** What the editor needs of its Interface beyond the public members. */
export interface EditorHost {
  submit(): void;
  /** Ctrl-C or Ctrl-D, with nothing listening. */
  interrupt(reason: string): void;
  browse(direction: 1 | -1, prefix: string): string | undefined;
  complete(text: string, callback: (error?: Error | null, result?: CompleterResult) => void): void;
}

type Snapshot = { line: string; cursor: number };

const KILL_RING_SIZE = 32;
const UNDO_DEPTH = 2048;
export const LINE_ENDING = /\r\n|[\n\r\u2028\u2029]/;

function chordOf({ ctrl, meta, shift, name, sequence }: Key): string {
  if (sequence === "\x1f") return "undo";
  if (sequence === "\x1e") return "redo";
  if (ctrl) return shift ? `ctrl+shift+${name}` : `ctrl+${name}`;
  return meta ? `meta+${name}` : `${name}`;
}

export class Editor {
  readonly #rl: Interface;
  readonly #host: EditorHost;
  readonly #killed: string[] = [];
  readonly #undoable: Snapshot[] = [];
  readonly #redoable: Snapshot[] = [];
  #yankIndex = 0;
  #previousChord = "";
  #searchPrefix: string | undefined;
  #returnAt: number | undefined;
  /** How many rows the cursor is below the start of the prompt. */
  #cursorRow = 0;

  constructor(rl: Interface, host: EditorHost) {
    this.#rl = rl;
    this.#host = host;
  }

  press(text: string | undefined, key: Key): void {
    const chord = chordOf(key);
    if (chord === "up" || chord === "down") this.#searchPrefix ??= this.#before;
    else this.#searchPrefix = undefined;
    const followsReturn = this.#returnAt !== undefined && Date.now() - this.#returnAt <= this.#rl.crlfDelay;
    this.#returnAt = chord === "return" ? Date.now() : undefined;

    if (chord === "return" || (chord === "enter" && !followsReturn)) this.#submit();
    else if (chord === "tab" && this.#rl.completer && this.#rl.isCompletionEnabled) this.#complete();
    else if (chord !== "enter" && !this.#command(chord) && !key.ctrl && !key.meta && text) this.#type(text);
    this.#previousChord = chord;
  }

  refresh(): void {
    const rl = this.#rl;
    const text = rl.getPrompt() + rl.line;
    const end = rl._getDisplayPos(text);
    const cursor = rl.getCursorPos();
    moveCursor(rl.output, 0, -this.#cursorRow);
    cursorTo(rl.output, 0);
    clearScreenDown(rl.output);
    rl._writeToOutput(text);
    // A terminal starts the next row only when something is written to it.
    if (end.cols === 0) rl._writeToOutput(" ");
    cursorTo(rl.output, cursor.cols);
    moveCursor(rl.output, 0, cursor.rows - end.rows);
    this.#cursorRow = cursor.rows;
  }

  move(distance: number): void {
    const rl = this.#rl;
    const from = rl.getCursorPos();
    rl.cursor = Math.min(Math.max(rl.cursor + distance, 0), rl.line.length);
    const to = rl.getCursorPos();
    if (from.rows === to.rows) moveCursor(rl.output, to.cols - from.cols, 0);
    else rl._refreshLine();
  }

  insert(text: string): void {
    const rl = this.#rl;
    if (rl.cursor < rl.line.length) {
      this.#replace(0, 0, text);
      return;
    }
    this.#remember();
    const { rows } = rl.getCursorPos();
    rl.line += text;
    rl.cursor += text.length;
    if (rl.getCursorPos().rows === rows) rl._writeToOutput(text);
    else rl._refreshLine();
  }

  startNewLine(): void {
    this.move(Number.POSITIVE_INFINITY);
    this.#rl._writeToOutput("\r\n");
    Object.assign(this.#rl, { line: "", cursor: 0 });
    this.#cursorRow = 0;
  }

  get #before(): string {
    return this.#rl.line.slice(0, this.#rl.cursor);
  }

  get #after(): string {
    return this.#rl.line.slice(this.#rl.cursor);
  }

  /** Carries out the key's binding, and returns whether it has one. */
  #command(chord: string): boolean {
    const rl = this.#rl;
    const left = (pattern: RegExp) => pattern.exec([...this.#before].reverse().join(""))?.[0].length ?? 0;
    const right = (pattern: RegExp) => pattern.exec(this.#after)?.[0].length ?? 0;
    const character = /^./su;
    const wordBackwards = /^\s*(?:[^\w\s]+|\w+)?/;
    const bindings: [chords: string, action: () => unknown][] = [
      ["left ctrl+b", () => this.move(-left(character))],
      ["right ctrl+f", () => this.move(right(character))],
      ["home ctrl+a", () => this.move(-rl.cursor)],
      ["end ctrl+e", () => this.move(rl.line.length)],
      ["ctrl+left meta+b", () => this.move(-left(wordBackwards))],
      ["ctrl+right meta+f", () => this.move(right(/^(?:\s+|[^\w\s]+|\w+)\s*/))],
      ["backspace ctrl+h", () => this.#replace(left(character), 0)],
      ["delete", () => this.#replace(0, right(character))],
      ["ctrl+d", () => (rl.line ? this.#replace(0, right(character)) : this.#host.interrupt("Ctrl+D"))],
      ["ctrl+w ctrl+backspace meta+backspace", () => this.#replace(left(wordBackwards), 0)],
      ["ctrl+delete meta+d meta+delete", () => this.#replace(0, right(/^(?:\s+|\W+|\w+)\s*/))],
      ["ctrl+u ctrl+shift+backspace", () => this.#kill(this.#before, "")],
      ["ctrl+k ctrl+shift+delete", () => this.#kill("", this.#after)],
      ["ctrl+y", () => this.insert(this.#killed[this.#yankIndex] ?? "")],
      ["meta+y", () => this.#yankOlder()],
      ["up ctrl+p", () => this.#browse(1)],
      ["down ctrl+n", () => this.#browse(-1)],
      ["undo", () => this.#restore(this.#undoable, this.#redoable)],
      ["redo", () => this.#restore(this.#redoable, this.#undoable)],
      ["ctrl+l", () => this.#clearScreen()],
      ["ctrl+c", () => rl.emit("SIGINT") || this.#host.interrupt("Ctrl+C")],
      // Node would also stop the process, but no shell is there to resume a run.
      ["ctrl+z", () => rl.emit("SIGTSTP")],
    ];
    const binding = bindings.find(([chords]) => chords.split(" ").includes(chord));
    binding?.[1]();
    return binding !== undefined;
  }

  #type(text: string): void {
    text.split(LINE_ENDING).forEach((part, index) => {
      if (index > 0) this.#submit();
      if (part) this.#rl._insertString(part);
    });
  }

  #submit(): void {
    this.#undoable.length = this.#redoable.length = 0;
    this.#host.submit();
  }

  /** Replaces so many code units on the left and on the right of the cursor. */
  #replace(left: number, right: number, text = ""): void {
    if (left + right + text.length === 0) return;
    this.#remember();
    const start = this.#before.slice(0, this.#rl.cursor - left) + text;
    this.#show({ line: start + this.#after.slice(right), cursor: start.length });
  }

  #show(snapshot: Snapshot): void {
    Object.assign(this.#rl, snapshot)._refreshLine();
  }

  #remember(): void {
    const { line, cursor } = this.#rl;
    if (this.#undoable.push({ line, cursor }) > UNDO_DEPTH) this.#undoable.shift();
  }

  #restore(from: Snapshot[], to: Snapshot[]): void {
    const snapshot = from.pop();
    if (!snapshot) return;
    to.push({ line: this.#rl.line, cursor: this.#rl.cursor });
    this.#show(snapshot);
  }

  #kill(left: string, right: string): void {
    const text = left + right;
    this.#replace(left.length, right.length);
    if (text === "" || text === this.#killed[0]) return;
    this.#yankIndex = 0;
    if (this.#killed.unshift(text) > KILL_RING_SIZE) this.#killed.pop();
  }

  #yankOlder(): void {
    const killed = this.#killed;
    if (killed.length < 2 || !this.#previousChord.endsWith("+y")) return;
    const yanked = killed[this.#yankIndex];
    this.#yankIndex = (this.#yankIndex + 1) % killed.length;
    this.#replace(yanked.length, 0, killed[this.#yankIndex]);
  }

  #browse(direction: 1 | -1): void {
    const line = this.#host.browse(direction, this.#searchPrefix ?? "");
    if (line !== undefined) this.#show({ line, cursor: line.length });
  }

  #clearScreen(): void {
    cursorTo(this.#rl.output, 0, 0);
    clearScreenDown(this.#rl.output);
    this.#rl._refreshLine();
  }

  /** One Tab fills in what all completions share, and a second lists them. */
  #complete(): void {
    const rl = this.#rl;
    const isSecondTab = this.#previousChord === "tab";
    rl.pause();
    this.#host.complete(this.#before, (error, result) => {
      rl.resume();
      if (error) return rl._writeToOutput(`Tab completion error: ${inspect(error)}`);
      const [completions, typed = ""] = result ?? [];
      if (!completions?.length) return;
      const shared = commonPrefix(completions.filter(Boolean));
      if (!typed.startsWith(shared)) {
        if (shared.startsWith(typed)) rl._insertString(shared.slice(typed.length));
        else this.#replace(typed.length, 0, shared);
      } else if (isSecondTab) {
        rl._writeToOutput(tabulate(completions, rl.columns));
        rl._refreshLine();
      }
    });
  }
}
