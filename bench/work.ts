// Work that runs unchanged on Node and on pi-run-code. Prints the time of the work alone, and its answer.
// Usage: work.ts NAME [ORIGIN OF THE LOOPBACK SERVER]
import { createRequire } from "node:module";

const [name, origin] = process.argv.slice(2);
const load = createRequire(`${process.cwd()}/`);
const MB = 2 ** 20;

function seeded() {
  let state = 1;
  return () => {
    state = (state * 48271) % 2147483647;
    return state;
  };
}

function prose(bytes: number): string {
  const random = seeded();
  const words = Array.from({ length: 5000 }, () => random().toString(36));
  const page = Array.from({ length: 150_000 }, () => words[random() % words.length]).join(" ");
  return page.repeat(Math.ceil(bytes / page.length)).slice(0, bytes);
}

/** Each prepares its input, and gives the part that is timed. */
const cases: Record<string, () => () => unknown> = {
  recursion() {
    const fibonacci = (n: number): number => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
    return () => fibonacci(37);
  },
  sorting() {
    const numbers = Array.from({ length: 1_000_000 }, seeded());
    return () => numbers.sort((a, b) => a - b)[500_000];
  },
  regex() {
    const text = prose(20 * MB);
    return () => text.match(/\b[a-f]\w*\d{2}[x-z]\b/g)?.length;
  },
  json() {
    const random = seeded();
    const rows = Array.from({ length: 235_000 }, (_, id) => ({
      id,
      name: `user-${random()}`,
      tags: ["a", "b"],
      score: random() / 7,
    }));
    const text = JSON.stringify(rows);
    return () => JSON.stringify(JSON.parse(text)).length;
  },
  allocation: () => () => {
    const recent = new Array(10_000);
    for (let i = 0; i < 20_000_000; i++) recent[i % recent.length] = { i, pair: [i, i + 1] };
    return recent.reduce((sum, item) => sum + item.pair[1], 0);
  },
  "walk-sync"() {
    const fs = load("node:fs");
    const walk = (directory: string): number => {
      let total = 0;
      for (const entry of fs.readdirSync(directory)) {
        const path = `${directory}/${entry}`;
        total += fs.statSync(path).isDirectory() ? walk(path) : fs.readFileSync(path, "utf8").length;
      }
      return total;
    };
    return () => walk("tree");
  },
  "walk-async"() {
    const fs = load("node:fs/promises");
    const walk = async (path: string): Promise<number> => {
      if (!(await fs.stat(path)).isDirectory()) return (await fs.readFile(path, "utf8")).length;
      const sizes = await Promise.all((await fs.readdir(path)).map((entry: string) => walk(`${path}/${entry}`)));
      return sizes.reduce((sum, size) => sum + size, 0);
    };
    return () => walk("tree");
  },
  stream() {
    const fs = load("node:fs");
    return async () => {
      let total = 0;
      for await (const chunk of fs.createReadStream("gigabyte")) total += chunk.length;
      return total;
    };
  },
  sha256() {
    const [{ createHash }, bytes] = [load("node:crypto"), Buffer.from(prose(50 * MB))];
    return () => createHash("sha256").update(bytes).digest("hex");
  },
  gzip() {
    const [zlib, bytes] = [load("node:zlib"), Buffer.from(prose(50 * MB))];
    // The trailer: a checksum and the length. The rest may differ between correct compressors.
    return () => zlib.gzipSync(bytes).subarray(-8).toString("hex");
  },
  base64() {
    const bytes = Buffer.from(prose(50 * MB));
    return () => Buffer.from(bytes.toString("base64"), "base64").equals(bytes);
  },
  "small-fetches": () => async () => {
    let total = 0;
    for (let i = 0; i < 500; i++) total += (await (await fetch(`${origin}/100`)).text()).length;
    return total;
  },
  "large-fetch": () => async () => {
    let total = 0;
    for await (const chunk of (await fetch(`${origin}/${500 * MB}`)).body ?? []) total += chunk.length;
    return total;
  },
  commands() {
    const { $ } = load("zx");
    return async () => {
      let succeeded = 0;
      for (let i = 0; i < 100; i++) succeeded += Number((await $`true`).ok);
      return succeeded;
    };
  },
  packages: () => () => [
    load("typescript").transpile("const answer: number = 42"),
    load("lodash").chunk([1, 2, 3], 2),
    load("zod")
      .z.object({ a: load("zod").z.number() })
      .parse({ a: 1 }),
    load("cheerio").load("<p>text</p>")("p").text(),
  ],
};

const work = cases[name]();
const began = performance.now();
const answer = await work();
console.log(JSON.stringify({ ms: performance.now() - began, answer }));
