import assert from "node:assert/strict";
import { fileURLToPath, fileURLToPathBuffer, pathToFileURL } from "node:url";

const awkward = "/a b/100%/#?\\é\n/";
assert.equal(pathToFileURL(awkward).href, "file:///a%20b/100%25/%23%3F%5C%C3%A9%0A/");
assert.equal(fileURLToPath(pathToFileURL(awkward)), awkward);
assert.deepEqual([...fileURLToPathBuffer("file:///%ff")], [0x2f, 0xff]);
assert.equal(fileURLToPath("file:///C:/a", { windows: true }), "C:\\a");
assert.equal(pathToFileURL("\\\\nas\\share\\a", { windows: true }).href, "file://nas/share/a");
assert.throws(() => fileURLToPath("https://example.com/"), { code: "ERR_INVALID_URL_SCHEME" });
assert.throws(() => fileURLToPath("file://host/a"), { code: "ERR_INVALID_FILE_URL_HOST" });
assert.throws(() => fileURLToPath("file:///a%2Fb"), { code: "ERR_INVALID_FILE_URL_PATH" });
