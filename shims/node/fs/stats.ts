// What `stat`, `statfs` and `readdir` give.
import { nodeError } from "../../internal/errors.ts";
import constants from "./constants.ts";
import type { Path } from "./ops.ts";

const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK } = constants;

/** The ops write here: ten numbers, then four times as seconds and nanoseconds. */
export const fieldBytes = new Uint8Array(18 * 8);
const numbers = new Float64Array(fieldBytes.buffer);
const bigints = new BigInt64Array(fieldBytes.buffer);

const TIMES = ["atime", "mtime", "ctime", "birthtime"] as const;

class StatsBase<T extends number | bigint> {
  declare dev: T;
  declare mode: T;
  declare nlink: T;
  declare uid: T;
  declare gid: T;
  declare rdev: T;
  declare blksize: T;
  declare ino: T;
  declare size: T;
  declare blocks: T;
  declare atimeMs: T;
  declare mtimeMs: T;
  declare ctimeMs: T;
  declare birthtimeMs: T;

  _checkModeProperty(kind: number): boolean {
    return (Number(this.mode) & S_IFMT) === kind;
  }
  isDirectory() {
    return this._checkModeProperty(S_IFDIR);
  }
  isFile() {
    return this._checkModeProperty(S_IFREG);
  }
  isBlockDevice() {
    return this._checkModeProperty(S_IFBLK);
  }
  isCharacterDevice() {
    return this._checkModeProperty(S_IFCHR);
  }
  isSymbolicLink() {
    return this._checkModeProperty(S_IFLNK);
  }
  isFIFO() {
    return this._checkModeProperty(S_IFIFO);
  }
  isSocket() {
    return this._checkModeProperty(S_IFSOCK);
  }
}

// Most callers never look at the dates, so each is made when it is first asked for.
for (const time of TIMES) {
  const keep = (stats: object, value: unknown) =>
    Object.defineProperty(stats, time, { value, enumerable: true, writable: true, configurable: true });
  Object.defineProperty(StatsBase.prototype, time, {
    enumerable: true,
    configurable: true,
    get(this: StatsBase<number | bigint>) {
      const date = new Date(Math.round(Number(this[`${time}Ms`])));
      if (Object.isExtensible(this) && this.mode !== undefined) keep(this, date);
      return date;
    },
    set(value) {
      keep(this, value);
    },
  });
  Object.defineProperty(StatsBase.prototype, `${time}Instant`, {
    configurable: true,
    get(this: Record<string, number | bigint>) {
      if (typeof Temporal === "undefined") {
        throw nodeError(Error, "ERR_NO_TEMPORAL", "Temporal is not supported in this environment");
      }
      return new Temporal.Instant(BigInt(this[`${time}Ns`] ?? Math.round(Number(this[`${time}Ms`]) * 1e6)));
    },
  });
}

export class Stats extends StatsBase<number> {
  constructor(
    dev: number,
    mode: number,
    nlink: number,
    uid: number,
    gid: number,
    rdev: number,
    blksize: number,
    ino: number,
    size: number,
    blocks: number,
    atimeMs: number,
    mtimeMs: number,
    ctimeMs: number,
    birthtimeMs: number,
  ) {
    super();
    this.dev = dev;
    this.mode = mode;
    this.nlink = nlink;
    this.uid = uid;
    this.gid = gid;
    this.rdev = rdev;
    this.blksize = blksize;
    this.ino = ino;
    this.size = size;
    this.blocks = blocks;
    this.atimeMs = atimeMs;
    this.mtimeMs = mtimeMs;
    this.ctimeMs = ctimeMs;
    this.birthtimeMs = birthtimeMs;
  }
}

const NUMBERS = ["dev", "mode", "nlink", "uid", "gid", "rdev", "blksize", "ino", "size", "blocks"] as const;

export class BigIntStats extends StatsBase<bigint> {
  declare atimeNs: bigint;
  declare mtimeNs: bigint;
  declare ctimeNs: bigint;
  declare birthtimeNs: bigint;

  constructor(fields: BigInt64Array) {
    super();
    for (const [index, name] of NUMBERS.entries()) this[name] = BigInt.asUintN(64, fields[index]);
    const nanoseconds = TIMES.map((_, index) => fields[10 + 2 * index] * 1_000_000_000n + fields[11 + 2 * index]);
    for (const [index, time] of TIMES.entries()) this[`${time}Ms`] = nanoseconds[index] / 1_000_000n;
    for (const [index, time] of TIMES.entries()) this[`${time}Ns`] = nanoseconds[index];
  }
}

const ms = (index: number) => numbers[index] * 1000 + numbers[index + 1] / 1e6;

/** From what the last op wrote to `fieldBytes`. */
export function takeStats(big: boolean): Stats | BigIntStats {
  if (big) return new BigIntStats(bigints);
  const n = numbers;
  return new Stats(n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9], ms(10), ms(12), ms(14), ms(16));
}

/** What `watchFile` reports for a file that does not exist. */
export function emptyStats(big: boolean): Stats | BigIntStats {
  fieldBytes.fill(0);
  return takeStats(big);
}

const VOLUME_FIELDS = ["type", "bsize", "frsize", "blocks", "bfree", "bavail", "files", "ffree"];

class StatFs {}

export function takeVolumeStats(big: boolean): object {
  const fields = big ? bigints : numbers;
  return Object.assign(new StatFs(), Object.fromEntries(VOLUME_FIELDS.map((name, index) => [name, fields[index]])));
}

/** The `S_IF` bits of each of libuv's kinds of entry. */
const KIND_MODES = [0, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK];

export function kindOf(stats: Stats): number {
  return Math.max(0, KIND_MODES.indexOf(stats.mode & S_IFMT));
}

const kType = Symbol("type");

export class Dirent<Name extends Path = string | Buffer> {
  declare name: Name;
  declare parentPath: Path;
  declare [kType]: number;

  constructor(name: Name, type: number, parentPath: Path) {
    this.name = name;
    this.parentPath = parentPath;
    this[kType] = type;
  }

  isDirectory() {
    return this[kType] === constants.UV_DIRENT_DIR;
  }
  isFile() {
    return this[kType] === constants.UV_DIRENT_FILE;
  }
  isBlockDevice() {
    return this[kType] === constants.UV_DIRENT_BLOCK;
  }
  isCharacterDevice() {
    return this[kType] === constants.UV_DIRENT_CHAR;
  }
  isSymbolicLink() {
    return this[kType] === constants.UV_DIRENT_LINK;
  }
  isFIFO() {
    return this[kType] === constants.UV_DIRENT_FIFO;
  }
  isSocket() {
    return this[kType] === constants.UV_DIRENT_SOCKET;
  }
}
