// The modules that `import` knows, each backed by one of V8's.
import { type ModuleId, type ModuleStatus, type Namespace, ops } from "./ops.ts";

export type ModuleRecord = SourceModule | SyntheticModule;

const recordsById = new Map<ModuleId, ModuleRecord>();

export const recordWithId = (id: ModuleId) => recordsById.get(id);

export class SourceModule {
  readonly url: string;
  readonly id: ModuleId;
  readonly dependencies = new Map<string, ModuleRecord>();

  constructor(url: string, id: ModuleId) {
    this.url = url;
    this.id = id;
    recordsById.set(id, this);
  }
}

export interface Exports {
  kind: "builtin" | "commonjs" | "json" | "wasm";
  names(): string[];
  /** Runs the module, and gives an object with its exports. */
  evaluate(): Namespace;
  /** Adds to `names` one that the module has but does not list. False if there is no such export. */
  admit?(name: string): boolean;
}

/** A module that is not written as an ES module. */
export class SyntheticModule {
  readonly url: string;
  readonly exports: Exports;
  #id?: ModuleId;
  readonly #namesById = new Map<ModuleId, string[]>();

  constructor(url: string, exports: Exports) {
    this.url = url;
    this.exports = exports;
  }

  /** V8's module is made on demand: finding the names is costly, and the snippet's own imports do without. */
  get id(): ModuleId {
    if (this.#id === undefined) {
      const names = [...new Set(this.exports.names())].filter((name) => name.isWellFormed());
      this.#id = ops.op_synthetic_module(this.url, names);
      this.#namesById.set(this.#id, names);
      recordsById.set(this.#id, this);
    }
    return this.#id;
  }

  /** Each name that V8's module has, followed by its value. */
  evaluate(id: ModuleId): unknown[] {
    const values = this.exports.evaluate();
    return (this.#namesById.get(id) ?? []).flatMap((name) => {
      try {
        return [name, values[name]];
      } catch {
        // As in Node, a getter that throws costs only its own export.
        return [name, undefined];
      }
    });
  }

  /** Makes one more name importable by the modules that are yet to be linked. */
  admit(name: string): boolean {
    if (!this.exports.admit?.(name)) return false;
    this.#id = undefined;
    return true;
  }

  /** Sets the exports again from their present values. */
  refresh(): void {
    for (const id of this.#namesById.keys()) {
      if (ops.op_module_status(id) === "evaluated") ops.op_set_module_exports(id, this.evaluate(id));
    }
  }
}

export const statusOf = (record: ModuleRecord): ModuleStatus => ops.op_module_status(record.id);

/**
 * Stands in for the namespace of CommonJS `exports`, at a fraction of the cost of a real one.
 * Getters stay getters, so that what they load lazily is not loaded here.
 */
export function namespaceLike(exports: unknown, names: string[]): Namespace {
  const namespace: Namespace = Object.create(null);
  const source: Namespace = Object(exports);
  for (const name of names) {
    const property = name === "default" ? undefined : Object.getOwnPropertyDescriptor(source, name);
    if (property?.get) Object.defineProperty(namespace, name, { enumerable: true, get: () => source[name] });
    else namespace[name] = property?.value;
  }
  namespace.default = exports;
  return Object.defineProperty(namespace, Symbol.toStringTag, { value: "Module" });
}
