// The modules that deno_core and the bundler supply.

declare module "ext:core/mod.js" {
  type Test<Name extends string> = Record<`is${Name}`, (value: unknown) => boolean>;
  type Kind =
    | "AnyArrayBuffer"
    | "ArgumentsObject"
    | "ArrayBuffer"
    | "ArrayBufferView"
    | "AsyncFunction"
    | "BigIntObject"
    | "BooleanObject"
    | "BoxedPrimitive"
    | "DataView"
    | "Date"
    | "GeneratorFunction"
    | "GeneratorObject"
    | "Map"
    | "MapIterator"
    | "ModuleNamespaceObject"
    | "NativeError"
    | "NumberObject"
    | "Promise"
    | "Proxy"
    | "RegExp"
    | "Set"
    | "SetIterator"
    | "SharedArrayBuffer"
    | "StringObject"
    | "SymbolObject"
    | "TypedArray"
    | "WeakMap"
    | "WeakSet";

  interface Core extends Test<Kind> {
    readonly ops: unknown;
    encode(text: string): Uint8Array<ArrayBuffer>;
    decode(bytes: Uint8Array): string;
    byteLength(text: string): number;
    /** The state is 0 while pending, 1 once fulfilled and 2 once rejected. */
    getPromiseDetails(promise: unknown): [state: 0 | 1 | 2, result: unknown];
    getProxyDetails(value: unknown): [target: object, handler: object] | null;
    getAsyncContext(): unknown;
    setAsyncContext(context: unknown): void;
    queueNextTick(tick: { callback: (...args: never[]) => void; args?: unknown[]; snapshot: unknown }): void;
    runNextTicks(): void;
    memoryUsage(): { heapTotal: number; heapUsed: number; external: number };
    /** Names the method that gives the data to serialize in an object's place. */
    readonly hostObjectBrand: symbol;
    registerCloneableResource(type: string, revive: (data: never) => unknown): void;
    registerErrorBuilder(name: string, build: (message: string) => Error): void;
    setReportExceptionCallback(report: (error: unknown) => void): void;
    setUnhandledPromiseRejectionHandler(handle: (promise: Promise<unknown>, reason: unknown) => boolean): void;
    setHandledPromiseRejectionHandler(handle: (promise: Promise<unknown>, reason: unknown) => void): void;
  }
  export const core: Core;
}

declare module "shims:loaders" {
  const loaders: Record<string, () => unknown>;
  export default loaders;
}
