export type Pair = [name: string, value: string];

/** Headers that are known to be valid. Names match in any case, and keep their first spelling. */
export class HeaderList {
  immutable = false;
  readonly #fields = new Map<string, { name: string; values: string[] }>();
  #sorted?: Pair[];

  constructor(pairs: Iterable<Pair> = []) {
    for (const [name, value] of pairs) this.append(name, value);
  }

  has(name: string): boolean {
    return this.#fields.has(name.toLowerCase());
  }

  get(name: string): string | null {
    const key = name.toLowerCase();
    return this.#fields.get(key)?.values.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  getAll(name: string): string[] {
    return this.#fields.get(name.toLowerCase())?.values.slice() ?? [];
  }

  append(name: string, value: string): void {
    const field = this.#fields.get(name.toLowerCase());
    if (field) field.values.push(value);
    else this.set(name, value);
    this.#sorted = undefined;
  }

  set(name: string, value: string): void {
    this.#fields.set(name.toLowerCase(), { name, values: [value] });
    this.#sorted = undefined;
  }

  setIfAbsent(name: string, value: string): void {
    if (!this.has(name)) this.set(name, value);
  }

  delete(name: string): void {
    this.#fields.delete(name.toLowerCase());
    this.#sorted = undefined;
  }

  /** One pair for each name, in the order of their arrival. */
  combined(): Pair[] {
    return Array.from(this.#fields.values(), ({ name }) => [name, this.get(name) ?? ""]);
  }

  /** As iteration gives them: by lower-case name, with each `set-cookie` on its own. */
  sorted(): Pair[] {
    this.#sorted ??= [...this.#fields.keys()].sort().flatMap((name) => {
      const values = name === "set-cookie" ? this.getAll(name) : [this.get(name) ?? ""];
      return values.map((value): Pair => [name, value]);
    });
    return this.#sorted;
  }

  /** A copy that can be changed. */
  copy(): HeaderList {
    const copy = new HeaderList();
    for (const [key, { name, values }] of this.#fields) copy.#fields.set(key, { name, values: [...values] });
    return copy;
  }
}
