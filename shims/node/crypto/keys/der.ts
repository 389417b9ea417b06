// As much of ASN.1's distinguished encoding as keys, signatures and certificates need.

import { joined } from "../arguments.ts";
import { toBytes, toNumber } from "../numbers.ts";

export const Tag = {
  boolean: 0x01,
  integer: 0x02,
  bits: 0x03,
  octets: 0x04,
  null: 0x05,
  oid: 0x06,
  utf8: 0x0c,
  shortTime: 0x17,
  utf16: 0x1e,
  sequence: 0x30,
  set: 0x31,
  implicit: 0x80,
  explicit: 0xa0,
};

export interface Element {
  tag: number;
  content: Uint8Array;
  /** With its tag and length. */
  whole: Uint8Array;
}

/** In a length it says that more bytes follow; in a number, that it is negative. */
const HIGH_BIT = 0x80;

function element(tag: number, ...parts: ArrayLike<number>[]): Uint8Array {
  const content = joined(...parts);
  const length = toBytes(BigInt(content.length));
  return joined([tag], content.length < HIGH_BIT ? [] : [HIGH_BIT | length.length], length, content);
}

export const NULL = Uint8Array.of(Tag.null, 0);
export const sequence = (...members: Uint8Array[]) => element(Tag.sequence, ...members);
export const octets = (bytes: Uint8Array) => element(Tag.octets, bytes);
export const bits = (bytes: Uint8Array) => element(Tag.bits, [0], bytes);
export const explicit = (number: number, member: Uint8Array) => element(Tag.explicit + number, member);

export function integer(number: bigint): Uint8Array {
  const bytes = toBytes(number);
  return element(Tag.integer, bytes[0] & HIGH_BIT ? [0] : [], bytes);
}

export function oid(dotted: string): Uint8Array {
  const [first, second, ...rest] = dotted.split(".").map(Number);
  const groups = [40 * first + second, ...rest].map((arc) => {
    const bytes = [arc & ~HIGH_BIT & 0xff];
    for (let high = arc >> 7; high > 0; high >>= 7) bytes.unshift(HIGH_BIT | (high & 0xff));
    return bytes;
  });
  return element(Tag.oid, ...groups);
}

export class Malformed extends Error {}

/** Gives nothing if what `read` reads is malformed. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}

/** Each method consumes one element, and throws `Malformed` if the next is not of its type. */
export class Reader {
  #rest: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#rest = bytes;
  }

  isAt(tag: number): boolean {
    return this.#rest[0] === tag;
  }

  next(): Element {
    const rest = this.#rest;
    if (rest.length < 2) throw new Malformed();
    const start = rest[1] & HIGH_BIT ? 2 + rest[1] - HIGH_BIT : 2;
    const end = start + (rest[1] & HIGH_BIT ? Number(toNumber(rest.subarray(2, start))) : rest[1]);
    if (end > rest.length) throw new Malformed();
    this.#rest = rest.subarray(end);
    return { tag: rest[0], content: rest.subarray(start, end), whole: rest.subarray(0, end) };
  }

  content(tag: number): Uint8Array {
    if (!this.isAt(tag)) throw new Malformed();
    return this.next().content;
  }

  /** Calls `read`, which must consume something, until nothing is left. */
  all<T>(read: () => T): T[] {
    const items: T[] = [];
    while (this.#rest.length > 0) items.push(read());
    return items;
  }

  sequence(): Reader {
    return new Reader(this.content(Tag.sequence));
  }

  /** An optional member with this number. */
  explicit(number: number): Reader | undefined {
    return this.isAt(Tag.explicit + number) ? new Reader(this.content(Tag.explicit + number)) : undefined;
  }

  integer(): bigint {
    return toNumber(this.content(Tag.integer));
  }

  octets(): Uint8Array {
    return this.content(Tag.octets);
  }

  bits(): Uint8Array {
    return this.content(Tag.bits).subarray(1);
  }

  oid(): string {
    const arcs: number[] = [];
    let arc = 0;
    for (const byte of this.content(Tag.oid)) {
      arc = arc * HIGH_BIT + (byte & ~HIGH_BIT);
      if (byte & HIGH_BIT) continue;
      arcs.push(arc);
      arc = 0;
    }
    const first = Math.min(2, Math.floor(arcs[0] / 40));
    return [first, arcs[0] - 40 * first, ...arcs.slice(1)].join(".");
  }
}
