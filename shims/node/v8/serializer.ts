// V8's wire format, with Node's way of writing Buffers and typed arrays in it.
import { bindOps, core } from "../../internal/core.ts";
import { nodeError } from "../../internal/errors.ts";
import { Buffer } from "../buffer/index.ts";
import { inspect } from "../util/inspect.ts";

type Part = "header" | "value" | "uint32" | "uint64" | "double" | "bytes" | "transfer";

/** What the worker calls back. It is not the public object, on which these names would show. */
interface Delegate {
  refuse?(message: string): never;
  writeHostObject?(object: object): void;
  sharedBufferId?(buffer: SharedArrayBuffer): number;
  readHostObject?(): object;
}

const ops = bindOps<{
  op_serializer_new(delegate: Delegate): number;
  op_serializer_write(id: number, what: Part | "views are host objects", value: unknown, number: number): void;
  op_serializer_release(id: number): ArrayBuffer;
  op_deserializer_new(delegate: Delegate, bytes: Uint8Array): number;
  op_deserializer_read(id: number, what: Part | "version", value: unknown, number: number): unknown;
  op_deserializer_free(id: number): void;
}>();

const bytesOf = (view: ArrayBufferView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
const mistyped = (message: string) => nodeError(TypeError, "ERR_INVALID_ARG_TYPE", message);

export class Serializer {
  declare _getDataCloneError: (message: string) => Error;
  _writeHostObject?(object: object): void;
  _getSharedArrayBufferId?(buffer: SharedArrayBuffer): number;

  #id: number | undefined;
  #viewsAreHostObjects = false;
  readonly #delegate: Delegate = {
    refuse: (message) => this.#refuse(message),
    writeHostObject: (object) => (this._writeHostObject ? this._writeHostObject(object) : this.#refuseObject(object)),
    sharedBufferId: (buffer) => this._getSharedArrayBufferId?.(buffer) ?? this.#refuseObject(buffer),
  };

  #refuse(message: string): never {
    throw this._getDataCloneError(message);
  }

  #refuseObject(object: object): never {
    this.#refuse(`#<${object.constructor?.name}> could not be cloned.`);
  }

  #write(what: Part, value?: unknown, number = 0): void {
    this.#id ??= ops.op_serializer_new(this.#delegate);
    if (what === "value") ops.op_serializer_write(this.#id, "views are host objects", this.#viewsAreHostObjects, 0);
    ops.op_serializer_write(this.#id, what, value, number);
  }

  writeHeader(): void {
    this.#write("header");
  }

  writeValue(value: unknown): boolean {
    this.#write("value", value);
    return true;
  }

  writeUint32(value: number): void {
    this.#write("uint32", undefined, value >>> 0);
  }

  writeUint64(high: number, low: number): void {
    this.#write("uint64", (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0));
  }

  writeDouble(value: number): void {
    this.#write("double", undefined, +value);
  }

  writeRawBytes(source: ArrayBufferView): void {
    if (!ArrayBuffer.isView(source)) throw mistyped("source must be a TypedArray or a DataView");
    this.#write("bytes", source);
  }

  transferArrayBuffer(id: number, buffer: ArrayBuffer): void {
    const number = id >>> 0;
    if (!core.isArrayBuffer(buffer)) throw mistyped("arrayBuffer must be an ArrayBuffer");
    this.#write("transfer", buffer, number);
  }

  releaseBuffer(): Buffer {
    const id = this.#id;
    this.#id = undefined;
    return id === undefined ? Buffer.alloc(0) : Buffer.from(ops.op_serializer_release(id));
  }

  _setTreatArrayBufferViewsAsHostObjects(flag: boolean): void {
    this.#viewsAreHostObjects = !!flag;
  }
}
Serializer.prototype._getDataCloneError = Error;

let free: (deserializer: Deserializer) => void;

export class Deserializer {
  _readHostObject?(): unknown;

  readonly buffer: ArrayBufferView;
  readonly #id: number;
  readonly #delegate: Delegate = {
    readHostObject: () => {
      if (!this._readHostObject) throw new Error("Unable to deserialize cloned data.");
      const object = this._readHostObject();
      if (Object(object) !== object) throw new TypeError("readHostObject must return an object");
      return object as object;
    },
  };

  static {
    free = (deserializer) => ops.op_deserializer_free(deserializer.#id);
  }

  constructor(buffer: ArrayBufferView) {
    if (!ArrayBuffer.isView(buffer)) throw mistyped("buffer must be a TypedArray or a DataView");
    this.buffer = buffer;
    this.#id = ops.op_deserializer_new(this.#delegate, bytesOf(buffer));
  }

  #read(what: Part | "version", value?: unknown, number = 0): unknown {
    return ops.op_deserializer_read(this.#id, what, value, number);
  }

  #readOrFail(what: Part, method: string, length = 0): unknown {
    const read = this.#read(what, undefined, length);
    if (read === null) throw new Error(`${method}() failed`);
    return read;
  }

  readHeader(): boolean {
    return this.#read("header") as boolean;
  }

  readValue(): unknown {
    return this.#read("value");
  }

  getWireFormatVersion(): number {
    return this.#read("version") as number;
  }

  readUint32(): number {
    return this.#readOrFail("uint32", "ReadUint32") as number;
  }

  readUint64(): [high: number, low: number] {
    const value = this.#readOrFail("uint64", "ReadUint64") as bigint;
    return [Number(value >> 32n), Number(BigInt.asUintN(32, value))];
  }

  readDouble(): number {
    return this.#readOrFail("double", "ReadDouble") as number;
  }

  _readRawBytes(length: number): number {
    return this.#readOrFail("bytes", "ReadRawBytes", length >>> 0) as number;
  }

  readRawBytes(length: number): Buffer {
    return Buffer.from(this.buffer.buffer, this.buffer.byteOffset + this._readRawBytes(length), length);
  }

  transferArrayBuffer(id: number, buffer: ArrayBufferLike): void {
    const number = id >>> 0;
    if (!core.isAnyArrayBuffer(buffer)) throw mistyped("arrayBuffer must be an ArrayBuffer or SharedArrayBuffer");
    this.#read("transfer", buffer, number);
  }
}

/** A view's place here is its number on the wire. */
const VIEWS = `Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array Float32Array
  Float64Array DataView Buffer BigInt64Array BigUint64Array Float16Array`.split(/\s+/);

export class DefaultSerializer extends Serializer {
  constructor() {
    super();
    this._setTreatArrayBufferViewsAsHostObjects(true);
  }

  override _writeHostObject(view: object): void {
    const kind = VIEWS.indexOf(view.constructor === Buffer ? "Buffer" : Reflect.get(view, Symbol.toStringTag));
    if (kind < 0 || !ArrayBuffer.isView(view)) {
      throw this._getDataCloneError(`Unserializable host object: ${inspect(view)}`);
    }
    this.writeUint32(kind);
    this.writeUint32(view.byteLength);
    this.writeRawBytes(view);
  }
}

export class DefaultDeserializer extends Deserializer {
  override _readHostObject(): unknown {
    const name = VIEWS[this.readUint32()];
    if (!name) throw new Error("Unable to deserialize cloned data.");
    // A copy, which is aligned for any kind of element.
    const { buffer } = new Uint8Array(this.readRawBytes(this.readUint32()));
    return name === "Buffer" ? Buffer.from(buffer) : new (Reflect.get(globalThis, name))(buffer);
  }
}

export function writeWhole(serializer: Serializer, value: unknown): Buffer {
  try {
    serializer.writeHeader();
    serializer.writeValue(value);
    return serializer.releaseBuffer();
  } finally {
    serializer.releaseBuffer();
  }
}

export function readWhole(deserializer: Deserializer): unknown {
  try {
    deserializer.readHeader();
    return deserializer.readValue();
  } finally {
    free(deserializer);
  }
}
