// Answers GET /N with N bytes, on a loopback port that it prints.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";

const block = Buffer.alloc(2 ** 20, "x");

function* blocks(length: number) {
  for (let left = length; left > 0; left -= block.length) yield block.subarray(0, left);
}

const server = createServer((request, response) => {
  const length = Number(request.url?.slice(1));
  response.setHeader("content-length", length);
  if (length <= block.length) response.end(block.subarray(0, length));
  else Readable.from(blocks(length)).pipe(response);
});
server.listen(0, "127.0.0.1", () => console.log((server.address() as AddressInfo).port));
