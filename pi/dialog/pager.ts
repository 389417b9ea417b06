// A dialog whose text may be longer than the terminal.
import { DynamicBorder, keyHint, rawKeyHint, type Theme } from "@earendil-works/pi-coding-agent";
import { type Component, getKeybindings, matchesKey, Text, type TUI } from "@earendil-works/pi-tui";

/** The rows that the frame, the hints and Pi's footer take. */
const OTHER_ROWS = 13;
const LEAST_ROWS = 3;

export interface Paged {
  title: string;
  /** These are safe to print already. */
  lines: string[];
  options: string[];
}

export class Pager implements Component {
  readonly #paged: Paged;
  readonly #text: Text;
  readonly #tui: TUI;
  readonly #theme: Theme;
  readonly #done: (option: string | undefined) => void;
  #selected = 0;
  #top = 0;

  constructor(paged: Paged, tui: TUI, theme: Theme, done: (option: string | undefined) => void) {
    this.#paged = paged;
    this.#text = new Text(paged.lines.join("\n"), 1, 0);
    this.#tui = tui;
    this.#theme = theme;
    this.#done = done;
  }

  get #rows(): number {
    return Math.max(LEAST_ROWS, this.#tui.terminal.rows - OTHER_ROWS - this.#paged.options.length);
  }

  render(width: number): string[] {
    const theme = this.#theme;
    const draw = (text: string) => new Text(text, 1, 0).render(width);
    const border = new DynamicBorder((text) => theme.fg("border", text)).render(width);
    const all = this.#text.render(width);
    this.#top = Math.max(0, Math.min(this.#top, all.length - this.#rows));
    const page = all.slice(this.#top, this.#top + this.#rows);
    const position = theme.fg("warning", `Lines ${this.#top + 1} to ${this.#top + page.length} of ${all.length}`);
    const options = this.#paged.options.map((option, index) =>
      index === this.#selected ? theme.fg("accent", `→ ${option}`) : `  ${option}`,
    );
    const hints = [
      rawKeyHint("↑↓", "navigate"),
      keyHint("tui.select.confirm", "select"),
      keyHint("tui.select.cancel", "cancel"),
    ];
    return [
      ...border,
      ...draw(theme.fg("accent", theme.bold(this.#paged.title))),
      "",
      ...page,
      ...(page.length < all.length ? draw(`${position}  ${rawKeyHint("←→", "turn the page")}`) : []),
      "",
      ...draw(options.join("\n")),
      "",
      ...draw(hints.join("  ")),
      ...border,
    ];
  }

  handleInput(key: string): void {
    const keys = getKeybindings();
    const { options } = this.#paged;
    if (keys.matches(key, "tui.select.confirm") || key === "\n") this.#done(options[this.#selected]);
    else if (keys.matches(key, "tui.select.cancel")) this.#done(undefined);
    else if (keys.matches(key, "tui.select.up")) this.#selected = Math.max(0, this.#selected - 1);
    else if (keys.matches(key, "tui.select.down")) this.#selected = Math.min(options.length - 1, this.#selected + 1);
    else if (matchesKey(key, "left") || keys.matches(key, "tui.select.pageUp")) this.#top -= this.#rows;
    else if (matchesKey(key, "right") || keys.matches(key, "tui.select.pageDown")) this.#top += this.#rows;
    this.#tui.requestRender();
  }

  invalidate(): void {
    this.#text.invalidate();
  }
}
