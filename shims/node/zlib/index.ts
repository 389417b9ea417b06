// zx requires this module as it loads, so all but the constants waits for its first use.

import { notSupported } from "../../internal/errors.ts";
import { defineLazyFrom } from "../http/lazy.ts";
import { codes, constants } from "./constants.ts";
import { CLASS_MODES, namesFor } from "./names.ts";

const ZIP_API = [
  "ZipEntry",
  "ZipFile",
  "ZipBuffer",
  "createZipArchive",
  "createZipArchiveSync",
  "zipFiles",
  "getMaxZipContentSize",
  "setMaxZipContentSize",
];

// The old place of the constants, such as `zlib.Z_SYNC_FLUSH`. Inherited, or zx would make a getter for each.
const oldConstants = {};
for (const [name, value] of Object.entries(constants)) {
  if (!name.startsWith("BROTLI")) Object.defineProperty(oldConstants, name, { value });
}

const zlib: Record<string, unknown> = Object.create(oldConstants, {
  constants: { value: constants, enumerable: true },
  codes: { value: codes, enumerable: true },
});

for (const name of ZIP_API) {
  zlib[name] = function absent(): never {
    throw notSupported(`zlib.${name}`, "run `zip` or `unzip` with `$`, or use a package such as fflate");
  };
}

const load = (): Record<string, unknown> => require("./api.ts").default;
const names = Object.keys(CLASS_MODES).flatMap((name) => Object.values(namesFor(name)));

export default defineLazyFrom(zlib, load, ["crc32", ...names]);
