import { nodeError } from "../../internal/errors.ts";
import { validateFunction, validateUint32 } from "../../internal/validate.ts";
import { type Encoding, toOptions, toPath } from "./arguments.ts";
import { type Callback, runAsync, type Work } from "./forms.ts";
import { listEntries, pathOf } from "./listing.ts";
import type { Path } from "./ops.ts";
import type { Dirent } from "./stats.ts";

const CONCURRENT = "Cannot do synchronous work on directory handle with concurrent asynchronous operations";

interface Source {
  entries: Dirent[];
  encoding: Encoding;
  recursive: boolean;
}

/** It holds no descriptor: each directory is listed whole when it is reached. */
export class Dir {
  readonly #path: Path;
  readonly #entries: Iterator<Dirent, undefined>;
  #closed = false;
  #pending = 0;

  constructor(source: Source, path: Path) {
    if (!source) throw nodeError(TypeError, "ERR_MISSING_ARGS", 'The "handle" argument must be specified');
    this.#path = path;
    this.#entries = walk(source);
  }

  get path(): Path {
    if (!(#path in this)) throw nodeError(TypeError, "ERR_INVALID_THIS", 'Value of "this" must be of type Dir');
    return this.#path;
  }

  read(callback?: unknown): Promise<Dirent | null> | undefined {
    if (callback !== undefined) this.#requireOpen();
    return this.#later(() => this.#next(), callback);
  }

  readSync(): Dirent | null {
    this.#requireIdle();
    return this.#next();
  }

  close(callback?: unknown): Promise<void> | undefined {
    return this.#later(() => this.#close(), callback);
  }

  closeSync(): void {
    this.#requireIdle();
    this.#close();
  }

  async *entries(): AsyncGenerator<Dirent, undefined> {
    try {
      for (let entry = await this.read(); entry; entry = await this.read()) yield entry;
    } finally {
      await this.close();
    }
  }

  [Symbol.asyncIterator](): AsyncGenerator<Dirent, undefined> {
    return this.entries();
  }

  [Symbol.dispose](): void {
    if (!this.#closed) this.closeSync();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#closed) await this.close();
  }

  #next(): Dirent | null {
    this.#requireOpen();
    return this.#entries.next().value ?? null;
  }

  #close(): void {
    this.#requireOpen();
    this.#closed = true;
  }

  #requireOpen(): void {
    if (this.#closed) throw nodeError(Error, "ERR_DIR_CLOSED", "Directory handle was closed");
  }

  #requireIdle(): void {
    this.#requireOpen();
    if (this.#pending > 0) throw nodeError(Error, "ERR_DIR_CONCURRENT_OPERATION", CONCURRENT);
  }

  #later<T>(work: Work<T>, callback: unknown): Promise<T> | undefined {
    if (callback === undefined) {
      return new Promise((resolve, reject) => {
        this.#later(work, (error: unknown, result: T) => (error ? reject(error) : resolve(result)));
      });
    }
    validateFunction(callback, "callback");
    const finish: Callback = (...outcome) => {
      this.#pending--;
      (callback as Callback)(...outcome);
    };
    this.#pending++;
    runAsync(work, (result) => finish(null, result), finish);
    return undefined;
  }
}

function* walk({ entries, encoding, recursive }: Source): Generator<Dirent, undefined> {
  const directories: Path[] = [];
  for (let level: Dirent[] | undefined = entries; level; ) {
    for (const entry of level) {
      if (recursive && entry.isDirectory()) directories.push(pathOf(entry, encoding));
      yield entry;
    }
    const next = directories.shift();
    level = next === undefined ? undefined : listEntries(next, encoding, "opendir");
  }
}

export function opendir(path: unknown, options?: unknown): Work<Dir> {
  const directory = toPath(path);
  const { encoding, recursive, bufferSize } = toOptions<{ recursive: unknown; bufferSize: unknown }>(options);
  if (bufferSize !== undefined) validateUint32(bufferSize, "options.bufferSize", true);
  return () =>
    new Dir({ entries: listEntries(directory, encoding, "opendir"), encoding, recursive: !!recursive }, directory);
}
