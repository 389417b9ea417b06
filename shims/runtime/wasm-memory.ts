// V8's statistics leave WebAssembly memories out, so they are counted here.
import { bindOps } from "../internal/core.ts";

const ops = bindOps<{
  op_track_wasm_memory(memory: Memory): number;
  op_set_wasm_memory_size(id: number, bytes: number): void;
  op_check_memory(): void;
}>();

interface Memory {
  readonly buffer: ArrayBuffer;
  grow(...args: unknown[]): unknown;
}

interface Wasm {
  Memory: { new (...args: unknown[]): Memory; prototype: Memory };
  Instance: { prototype: object };
}

const known = new WeakSet<Memory>();
const tracked = new Set<{ memory: WeakRef<Memory>; id: number }>();

function track(memory: Memory): void {
  if (known.has(memory)) return;
  known.add(memory);
  const id = ops.op_track_wasm_memory(memory);
  tracked.add({ memory: new WeakRef(memory), id });
}

/** A module grows its memory unseen, so the loop also calls this at each turn. */
export function measureWebAssemblyMemory(): void {
  for (const entry of tracked) {
    const memory = entry.memory.deref();
    if (memory) ops.op_set_wasm_memory_size(entry.id, memory.buffer.byteLength);
    else tracked.delete(entry);
  }
  if (tracked.size > 0) ops.op_check_memory();
}

export function countWebAssemblyMemory(): void {
  // V8 leaves `WebAssembly` out of a snapshot, and adds it to the restored context.
  const wasm = Reflect.get(globalThis, "WebAssembly") as Wasm;
  const { Memory, Instance } = wasm;
  const measured = <T>(result: T): T => {
    measureWebAssemblyMemory();
    return result;
  };
  Memory.prototype.grow = new Proxy(Memory.prototype.grow, { apply: (...call) => measured(Reflect.apply(...call)) });
  wasm.Memory = new Proxy(Memory, {
    construct(...call) {
      const memory: Memory = Reflect.construct(...call);
      track(memory);
      return measured(memory);
    },
  });

  const seen = new WeakSet<object>();
  const exportsOf = Object.getOwnPropertyDescriptor(Instance.prototype, "exports")?.get as () => object;
  Object.defineProperty(Instance.prototype, "exports", {
    get() {
      const exports = exportsOf.call(this);
      if (!seen.has(exports)) for (const value of Object.values(exports)) if (value instanceof Memory) track(value);
      seen.add(exports);
      return exports;
    },
  });
}
