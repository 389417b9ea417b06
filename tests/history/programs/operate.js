// Carries out operations on files through `fs`, in the sandbox or on Node.js.
const files = require("node:fs");

function opened(path, flags, use) {
  const descriptor = files.openSync(path, flags);
  try {
    use(descriptor);
  } finally {
    files.closeSync(descriptor);
  }
}

// biome-ignore lint/correctness/noUnusedVariables: the test appends the call.
function attempt([kind, path, other, mode, text]) {
  const operations = {
    write: () => files.writeFileSync(path, text),
    append: () => files.appendFileSync(path, text),
    create: () => files.writeFileSync(path, text, { flag: "wx", mode }),
    patch: () => opened(path, "r+", (file) => files.writeSync(file, text, 1)),
    truncate: () => files.truncateSync(path, 2),
    ftruncate: () => opened(path, "r+", (file) => files.ftruncateSync(file, 20)),
    mkdir: () => files.mkdirSync(path),
    rmdir: () => files.rmdirSync(path),
    unlink: () => files.unlinkSync(path),
    rename: () => files.renameSync(path, other),
    link: () => files.linkSync(path, other),
    symlink: () => files.symlinkSync(other, path),
    chmod: () => files.chmodSync(path, mode),
    fchmod: () => opened(path, "r", (file) => files.fchmodSync(file, mode)),
    utimes: () => files.utimesSync(path, 1e9, 1e9 + mode),
    // What a failure half-way has removed depends on the order of the entries.
    removeAll: () => files.readdirSync(path).forEach((name) => void attempt(["unlink", `${path}/${name}`])),
    copy: () => files.writeFileSync(other, files.readFileSync(path)),
    writeRemoved: () =>
      opened(path, "r+", (file) => {
        files.unlinkSync(path);
        files.writeSync(file, text);
      }),
  };
  try {
    operations[kind]();
    return 0;
  } catch (error) {
    return error.code;
  }
}
