import assert from "node:assert/strict";
import { inspect } from "node:util";

const form = new FormData();
form.append("a", 1);
form.append("b", "2");
form.append("a", "3");
assert.equal(inspect(form), "FormData { a: [ '1', '3' ], b: '2' }");
form.set("a", "résumé\n");
assert.deepEqual([...form.keys()], ["a", "b"]);
form.delete("b");
assert.deepEqual([form.has("b"), form.get("b"), form.getAll("a")], [false, null, ["résumé\n"]]);
assert.throws(() => form.append("a", "text", "name.txt"), /to be an instance of Blob/);

const binary = Uint8Array.from({ length: 512 }, (_, index) => index);
form.append('q"uote', new Blob([binary]));
form.append("report", new File(["a,b\r\n--"], "old.csv", { type: "text/csv" }), "é.csv");
form.append("empty", "");
const parsed = await new Response(form).formData();
assert.deepEqual([...parsed.keys()], ["a", 'q"uote', "report", "empty"]);
assert.deepEqual([parsed.get("a"), parsed.get("empty")], ["résumé\r\n", ""]);
const describe = async (file) => [file.name, file.type, await file.bytes()];
assert.deepEqual(await describe(parsed.get('q"uote')), ["blob", "application/octet-stream", binary]);
assert.deepEqual(await describe(parsed.get("report")), ["é.csv", "text/csv", new TextEncoder().encode("a,b\r\n--")]);
assert.deepEqual([...(await new Response(new FormData()).formData())], []);

const parse = (body, type) => new Response(body, { headers: { "content-type": type } }).formData();
const multipart = 'multipart/form-data; boundary="b,1"';
const part = "--b,1\r\ncontent-disposition: form-data; name=f; filename*=UTF-8''%C3%A9\r\n\r\nx\r\n";
assert.equal((await parse(`${part}--b,1--`, multipart)).get("f").name, "é");
await assert.rejects(parse(part, multipart), { message: "Failed to parse body as FormData." });
assert.equal((await parse("a=b+%C3%A9", "application/x-www-form-urlencoded")).get("a"), "b é");
await assert.rejects(parse("a=b", "text/plain"), /Content-Type was not one of/);
