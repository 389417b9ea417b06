import "./readable.ts";
import "./writable.ts";
import "./web-state.ts";
import { Duplex, Readable, Stream, Writable } from "./base.ts";
import { duplexPair } from "./duplex-pair.ts";
import { duplexFromWeb, readableFromWeb, writableFromWeb } from "./from-web.ts";
import { finished, pipeline, promises } from "./pipeline.ts";
import { duplexToWeb, readableToWeb, writableToWeb } from "./to-web.ts";

export { addAbortSignal, Duplex, PassThrough, Readable, Stream, Transform, Writable } from "./base.ts";
export { finished, pipeline };

Stream.setDefaultHighWaterMark(false, 64 * 1024);

Object.assign(Readable, { fromWeb: readableFromWeb, toWeb: readableToWeb });
Object.assign(Writable, { fromWeb: writableFromWeb, toWeb: writableToWeb });
Object.assign(Duplex, { fromWeb: duplexFromWeb, toWeb: duplexToWeb });

Object.assign(Stream, {
  duplexPair,
  finished,
  pipeline,
  _isArrayBufferView: ArrayBuffer.isView,
  // The package asks this to decide whether a chunk is bytes, as any view now is.
  _isUint8Array: ArrayBuffer.isView,
});
Object.defineProperty(Stream, "promises", { get: () => promises });

export default Stream;
