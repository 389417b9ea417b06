// The large or rare parts, which load on first use.

export const loadGlob = (): typeof import("./glob.ts") => require("./glob.ts");
export const loadWatch = (): typeof import("./watch.ts") => require("./watch.ts");
export const loadWatchFile = (): typeof import("./watch-file.ts") => require("./watch-file.ts");
export const loadUtf8Stream = (): typeof import("./utf8-stream.ts") => require("./utf8-stream.ts");
export const loadReadline = (): typeof import("node:readline") => require("../readline/index.ts").default;

/** Streams call the public functions, so that a patched `fs.read` is the one that they use. */
export const loadModule = (): typeof import("node:fs") => require("./index.ts").default;
