// util.MIMEType and util.MIMEParams, after the WHATWG MIME Sniffing standard.

import { nodeError } from "../../internal/errors.ts";

const NOT_TOKEN = /[^!#$%&'*+\-.^_`|~A-Za-z0-9]/;
const NOT_QUOTABLE = /[^\t -~\x80-\xff]/;
const PARAMETER = /;[\r\n\t ]*([^;=]*)(?:=(?:"((?:[^"\\]|\\[\s\S]?)*)[^;]*|([^;]*)))?/g;

const asciiLowerCase = (text: string) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
const isToken = (text: string) => text !== "" && !NOT_TOKEN.test(text);

function trimEnd(text: string): string {
  let end = text.length;
  while (end > 0 && "\r\n\t ".includes(text[end - 1])) end--;
  return text.slice(0, end);
}

function syntaxError(part: string, source: string, index: number): Error {
  const message = `The MIME syntax for a ${part} in "${source}" is invalid${index === -1 ? "" : ` at ${index}`}`;
  return nodeError(TypeError, "ERR_INVALID_MIME_SYNTAX", message);
}

function token(part: string, text: string, source = text): string {
  if (!isToken(text)) throw syntaxError(part, source, text.search(NOT_TOKEN));
  return asciiLowerCase(text);
}

export class MIMEParams {
  readonly #values = new Map<string, string>();

  delete(name: string): void {
    this.#values.delete(asciiLowerCase(`${name}`));
  }

  get(name: string): string | null {
    return this.#values.get(asciiLowerCase(`${name}`)) ?? null;
  }

  has(name: string): boolean {
    return this.#values.has(asciiLowerCase(`${name}`));
  }

  set(name: string, value: string): void {
    const [key, text] = [token("parameter name", `${name}`), `${value}`];
    if (NOT_QUOTABLE.test(text)) throw syntaxError("parameter value", text, text.search(NOT_QUOTABLE));
    this.#values.set(key, text);
  }

  entries(): MapIterator<[string, string]> {
    return this.#values.entries();
  }

  keys(): MapIterator<string> {
    return this.#values.keys();
  }

  values(): MapIterator<string> {
    return this.#values.values();
  }

  [Symbol.iterator](): MapIterator<[string, string]> {
    return this.entries();
  }

  toString(): string {
    const written = (value: string) => (isToken(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`);
    return [...this.#values].map(([name, value]) => `${name}=${written(value)}`).join(";");
  }

  toJSON(): string {
    return this.toString();
  }
}

export class MIMEType {
  #type: string;
  #subtype: string;
  readonly #params = new MIMEParams();

  constructor(input: string | { toString(): string }) {
    const source = `${input}`;
    const parts = /^[\r\n\t ]*([^/]*)\/([^;]*)(.*)/s.exec(source);
    if (parts === null) throw syntaxError("type", source, -1);
    this.#type = token("type", parts[1], source);
    this.#subtype = token("subtype", trimEnd(parts[2]), source);
    // Malformed and repeated parameters are skipped, as the standard asks.
    for (const [, name, quoted, bare = ""] of trimEnd(parts[3]).matchAll(PARAMETER)) {
      const value = quoted?.replace(/\\(.)/gs, "$1") ?? (trimEnd(bare) || undefined);
      if (value === undefined || !isToken(name) || NOT_QUOTABLE.test(value) || this.#params.has(name)) continue;
      this.#params.set(name, value);
    }
  }

  static parse(input: string): MIMEType | null {
    const source = `${input}`;
    try {
      return new MIMEType(source);
    } catch {
      return null;
    }
  }

  get type(): string {
    return this.#type;
  }

  set type(value: string) {
    this.#type = token("type", `${value}`);
  }

  get subtype(): string {
    return this.#subtype;
  }

  set subtype(value: string) {
    this.#subtype = token("subtype", `${value}`);
  }

  get essence(): string {
    return `${this.#type}/${this.#subtype}`;
  }

  get params(): MIMEParams {
    return this.#params;
  }

  toString(): string {
    const params = this.#params.toString();
    return params === "" ? this.essence : `${this.essence};${params}`;
  }

  toJSON(): string {
    return this.toString();
  }
}
