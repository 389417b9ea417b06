// A hash or HMAC in progress, whose state is in Rust.

import { bindOps } from "../../internal/core.ts";
import { Bytes, encode, viewBytes } from "../buffer/bytes.ts";
import type { Encoding } from "../buffer/encodings.ts";
import type { Algorithm } from "./algorithms.ts";

const ops = bindOps<{
  op_hash_start(owner: object, algorithm: string, key: Uint8Array | undefined): number;
  op_hash_copy(owner: object, id: number): number;
  op_hash_update(id: number, data: Uint8Array): void;
  op_hash_end(id: number, digest: Uint8Array): void;
  op_timing_safe_equal(left: Uint8Array, right: Uint8Array): boolean;
}>();

/** The Rust state is freed by `end`, or else some time after this object is collected. */
export class Digest {
  readonly algorithm: Algorithm;
  readonly #id: number;

  constructor(source: Algorithm | Digest, hmacKey?: Uint8Array) {
    this.algorithm = source instanceof Digest ? source.algorithm : source;
    this.#id =
      source instanceof Digest ? ops.op_hash_copy(this, source.#id) : ops.op_hash_start(this, source.name, hmacKey);
  }

  update(data: string | ArrayBufferView | ArrayBufferLike, encoding: Encoding = "utf8"): this {
    ops.op_hash_update(this.#id, typeof data === "string" ? encode(data, encoding) : viewBytes(data));
    return this;
  }

  end(length: number): Buffer<ArrayBuffer> {
    // Not from the pool: callers expect `digest.buffer` to hold the digest alone.
    const digest = new Bytes(length);
    ops.op_hash_end(this.#id, digest);
    return digest;
  }
}

export const digestOf = (algorithm: Algorithm, data: Uint8Array) =>
  new Digest(algorithm).update(data).end(algorithm.length);

export const hmacOf = (algorithm: Algorithm, key: Uint8Array, data: Uint8Array) =>
  new Digest(algorithm, key).update(data).end(algorithm.length);

/** Takes the same time wherever the two differ. */
export const areEqual = (left: Uint8Array, right: Uint8Array) => ops.op_timing_safe_equal(left, right);
