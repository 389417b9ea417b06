// How messages travel on the channel to a Node process, in each of its two modes.
import { Buffer } from "../buffer/index.ts";
import { DefaultDeserializer, DefaultSerializer, readWhole, writeWhole } from "../v8/serializer.ts";

export interface Framing {
  encode(message: unknown): Buffer;
  /** Takes the next bytes, and gives the messages that they complete. */
  decode(bytes: Buffer): Iterable<unknown>;
}

const NEWLINE = 0x0a;
const LENGTH_BYTES = 4;

/** A line of JSON for each message. */
class JsonFraming implements Framing {
  #parts: Buffer[] = [];

  encode(message: unknown): Buffer {
    return Buffer.from(`${JSON.stringify(message)}\n`);
  }

  *decode(bytes: Buffer): Iterable<unknown> {
    let start = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
      const line = Buffer.concat([...this.#parts.splice(0), bytes.subarray(start, end)]);
      start = end + 1;
      yield JSON.parse(line.toString());
    }
    if (start < bytes.length) this.#parts.push(bytes.subarray(start));
  }
}

/** Comes before a view of bytes. Any other host object is sent as a plain one. */
const VIEW_TAG = 0;

class MessageSerializer extends DefaultSerializer {
  override _writeHostObject(view: object): void {
    this.writeUint32(VIEW_TAG);
    super._writeHostObject(view);
  }
}

class MessageDeserializer extends DefaultDeserializer {
  override _readHostObject(): unknown {
    return this.readUint32() === VIEW_TAG ? super._readHostObject() : this.readValue();
  }
}

/** A length, then V8's wire format. */
class AdvancedFraming implements Framing {
  #parts: Buffer[] = [];
  #size = 0;
  #needed = LENGTH_BYTES;

  encode(message: unknown): Buffer {
    const body = writeWhole(new MessageSerializer(), message);
    const frame = Buffer.concat([Buffer.alloc(LENGTH_BYTES), body]);
    frame.writeUInt32BE(body.length);
    return frame;
  }

  *decode(bytes: Buffer): Iterable<unknown> {
    this.#parts.push(bytes);
    this.#size += bytes.length;
    if (this.#size < this.#needed) return;
    let rest: Buffer = Buffer.concat(this.#parts);
    for (;;) {
      this.#needed = LENGTH_BYTES + (rest.length < LENGTH_BYTES ? 0 : rest.readUInt32BE());
      if (rest.length < this.#needed) return;
      const body = rest.subarray(LENGTH_BYTES, this.#needed);
      rest = rest.subarray(this.#needed);
      [this.#parts, this.#size] = [[rest], rest.length];
      yield readWhole(new MessageDeserializer(body));
    }
  }
}

export const framingFor = (mode: string): Framing => (mode === "advanced" ? new AdvancedFraming() : new JsonFraming());
