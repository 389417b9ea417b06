// What `store()` keeps. It lives in the session's entries, so it follows forks and the tree.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

const ENTRY_TYPE = "run-code-store";
const FORMAT_VERSION = 1;
/** A snippet is held to a quarter of this. The worker that holds it to that is not trusted. */
const MAX_CHANGED_CHARACTERS = 4 * 1024 * 1024;

/** A key alone deletes it. */
type Change = [key: string, value?: unknown];

interface Entry {
  version: number;
  changes: Change[];
}

/** One run's view of the store. */
export class Store {
  readonly initial: Record<string, unknown>;
  readonly #changes = new Map<string, string>();
  #size = 0;

  constructor(ctx: ExtensionContext) {
    const values = new Map<string, unknown>();
    for (const entry of ctx.sessionManager.getBranch()) {
      if (entry.type !== "custom" || entry.customType !== ENTRY_TYPE) continue;
      const data = entry.data as Entry | undefined;
      for (const [key, value] of data?.version === FORMAT_VERSION ? data.changes : []) {
        if (value === undefined) values.delete(key);
        else values.set(key, value);
      }
    }
    this.initial = Object.fromEntries(values);
  }

  change([key, ...value]: unknown[]): void {
    if (typeof key !== "string") throw new Error("a key is a string");
    const isMoot = value.length === 0 && !Object.hasOwn(this.initial, key);
    const json = isMoot ? "" : JSON.stringify([key, ...value]);
    const size = this.#size + json.length - (this.#changes.get(key)?.length ?? 0);
    if (size > MAX_CHANGED_CHARACTERS) throw new Error("the store is full");
    this.#size = size;
    if (isMoot) this.#changes.delete(key);
    else this.#changes.set(key, json);
  }

  save(pi: ExtensionAPI): void {
    const changes = Array.from(this.#changes.values(), (json): Change => JSON.parse(json));
    if (changes.length > 0) pi.appendEntry<Entry>(ENTRY_TYPE, { version: FORMAT_VERSION, changes });
  }
}
