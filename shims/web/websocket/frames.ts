// The frames of RFC 6455, as a client sees them: it masks what it sends, and gets nothing masked.
import { Buffer } from "../../node/buffer/index.ts";
import { randomFillSync } from "../../node/crypto/random.ts";

export const Opcode = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 } as const;
export const CloseCode = { protocolError: 1002, none: 1005, abnormal: 1006, invalidText: 1007, tooBig: 1009 } as const;

export interface Message {
  opcode: number;
  payload: Buffer;
}

const FINAL = 0x80;
const RESERVED = 0x70;
const MASKED = 0x80;
const MAX_SHORT_LENGTH = 125;
const MEDIUM_LENGTH = 126;
const LONG_LENGTH = 127;
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;
const OPCODES: number[] = Object.values(Opcode);

/** The server broke the protocol. */
export class ProtocolError extends Error {
  readonly closeCode: number;

  constructor(message: string, closeCode: number = CloseCode.protocolError) {
    super(message);
    this.closeCode = closeCode;
  }
}

export function encodeFrame(opcode: number, payload: Uint8Array): Buffer {
  const { length } = payload;
  const [marker, extra] =
    length > 0xffff ? [LONG_LENGTH, 8] : length > MAX_SHORT_LENGTH ? [MEDIUM_LENGTH, 2] : [length, 0];
  const start = 2 + extra + 4;
  const frame = Buffer.allocUnsafe(start + length);
  frame[0] = FINAL | opcode;
  frame[1] = MASKED | marker;
  if (marker === MEDIUM_LENGTH) frame.writeUInt16BE(length, 2);
  if (marker === LONG_LENGTH) frame.writeBigUInt64BE(BigInt(length), 2);
  const mask = randomFillSync(frame.subarray(start - 4, start));
  for (let index = 0; index < length; index++) frame[start + index] = payload[index] ^ mask[index & 3];
  return frame;
}

/** Turns bytes into control frames and whole messages. */
export class MessageReader {
  #chunks: Buffer[] = [];
  #buffered = 0;
  /** Nothing can be read until this many bytes are here. */
  #needed = 2;
  #unfinished: { opcode: number; parts: Buffer[]; size: number } | undefined;

  *read(chunk: Buffer): Generator<Message> {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    while (this.#buffered >= this.#needed) {
      const bytes = this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks);
      const [start, end] = this.#measure(bytes);
      const isWhole = end <= bytes.length;
      const rest = isWhole ? bytes.subarray(end) : bytes;
      this.#chunks = rest.length > 0 ? [rest] : [];
      this.#buffered = rest.length;
      this.#needed = isWhole ? 2 : end;
      const message = isWhole && this.#assemble(bytes[0], bytes.subarray(start, end));
      if (message) yield message;
    }
  }

  /** Where the first frame's payload starts and ends, as far as its header tells yet. */
  #measure(bytes: Buffer): [start: number, end: number] {
    const opcode = bytes[0] & 0x0f;
    const marker = bytes[1];
    if (bytes[0] & RESERVED) throw new ProtocolError("A reserved bit is set");
    if (!OPCODES.includes(opcode)) throw new ProtocolError("Invalid opcode received");
    if (marker & MASKED) throw new ProtocolError("Frame cannot be masked");
    if (opcode >= Opcode.close) {
      if (marker <= MAX_SHORT_LENGTH && bytes[0] & FINAL) return [2, 2 + marker];
      throw new ProtocolError("Control frame either too large or fragmented");
    }
    if ((opcode === Opcode.continuation) !== (this.#unfinished !== undefined)) {
      throw new ProtocolError(this.#unfinished ? "Expected continuation frame" : "Unexpected continuation frame");
    }
    const start = marker === LONG_LENGTH ? 10 : marker === MEDIUM_LENGTH ? 4 : 2;
    if (bytes.length < start) return [start, start];
    const length = start === 10 ? Number(bytes.readBigUInt64BE(2)) : start === 4 ? bytes.readUInt16BE(2) : marker;
    if (length + (this.#unfinished?.size ?? 0) > MAX_MESSAGE_BYTES) {
      throw new ProtocolError(`The message is larger than ${MAX_MESSAGE_BYTES} bytes`, CloseCode.tooBig);
    }
    return [start, start + length];
  }

  #assemble(flags: number, payload: Buffer): Message | undefined {
    const opcode = flags & 0x0f;
    if (opcode >= Opcode.close || (flags & FINAL && !this.#unfinished)) return { opcode, payload };
    const message = this.#unfinished ?? { opcode, parts: [], size: 0 };
    if (payload.length > 0) message.parts.push(payload);
    message.size += payload.length;
    this.#unfinished = flags & FINAL ? undefined : message;
    return this.#unfinished ? undefined : { opcode: message.opcode, payload: Buffer.concat(message.parts) };
  }
}
