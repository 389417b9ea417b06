import assert from "node:assert/strict";

enum Renaming {
  WouldStartHere,
}

const module = "module";
const exports = "exports";
const __filename = "file";
const __snippet = "host";
const fs = "fs";
assert.equal([module, exports, __filename, __snippet, fs].join(), "module,exports,file,host,fs");

function twin() {}
class Twin {}
{
  const local = Renaming.WouldStartHere;
  function twin() {}
  class Twin {}
  // biome-ignore lint/security/noGlobalEval: under test
  assert.deepEqual([twin.name, Twin.name, eval("local")], ["twin", "Twin", local]);
}
const cast = (() => {}) as () => void;
assert.deepEqual([twin.name, Twin.name, cast.name], ["twin", "Twin", "cast"]);
