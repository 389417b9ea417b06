import { essence, extractMimeType, type MimeType, serializeMimeType } from "ext:deno_web/01_mimesniff.js";
import { core } from "../../internal/core.ts";
import { Blob, type ReadableStream, TextDecoderStream, URLSearchParams } from "../standard.ts";
import { type Body, type Fixed, open } from "./body.ts";
import { FormData } from "./form-data.ts";
import type { HeaderList } from "./header-list.ts";
import { type Headers, headersOver } from "./headers.ts";
import { parseMultipart } from "./multipart.ts";
import { type Bytes, readAll, type Source, toStream } from "./source.ts";
import { defineInterface } from "./webidl.ts";

export interface MessageState {
  headers: HeaderList;
  body: Body | null;
}

/** What a request and a response share: headers, and the ways to read a body. */
export class Message {
  readonly #state: MessageState;
  #headers?: Headers;

  constructor(state: MessageState) {
    this.#state = state;
  }

  get headers(): Headers {
    this.#headers ??= headersOver(this.#state.headers);
    return this.#headers;
  }

  get body(): ReadableStream<Bytes> | null {
    return this.#state.body?.stream ?? null;
  }

  get bodyUsed(): boolean {
    return this.#state.body?.used ?? false;
  }

  #take(): Fixed | Source {
    const { body } = this.#state;
    if (body?.unusable) throw new TypeError("Body is unusable: Body has already been read");
    return body?.take() ?? new Uint8Array();
  }

  /** The bytes may be shared with a clone. */
  async #view(): Promise<Bytes> {
    const content = this.#take();
    return content instanceof Uint8Array ? content : readAll(open(content));
  }

  #mimeType(): MimeType | null {
    const values = this.#state.headers.get("content-type")?.match(/(?:"(?:\\.|[^"\\])*"|[^,])+/g);
    return extractMimeType(values ?? []);
  }

  async blob(): Promise<Blob> {
    const bytes = await this.#view();
    const type = this.#mimeType();
    return new Blob([bytes], { type: type ? serializeMimeType(type) : "" });
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await readAll(open(this.#take()))).buffer;
  }

  async bytes(): Promise<Bytes> {
    return readAll(open(this.#take()));
  }

  async text(): Promise<string> {
    return core.decode(await this.#view());
  }

  async json(): Promise<unknown> {
    return JSON.parse(core.decode(await this.#view()));
  }

  async formData(): Promise<FormData> {
    const bytes = await this.#view();
    const type = this.#mimeType();
    if (type && essence(type) === "multipart/form-data") {
      try {
        return parseMultipart(bytes, type.parameters.get("boundary"));
      } catch (cause) {
        throw new TypeError("Failed to parse body as FormData.", { cause });
      }
    }
    if (!type || essence(type) !== "application/x-www-form-urlencoded") {
      throw new TypeError('Content-Type was not one of "multipart/form-data" or "application/x-www-form-urlencoded".');
    }
    const form = new FormData();
    for (const [name, value] of new URLSearchParams(core.decode(bytes))) form.append(name, value);
    return form;
  }

  textStream(): ReadableStream<string> {
    return toStream(open(this.#take())).pipeThrough(new TextDecoderStream());
  }
}

defineInterface(Message);
