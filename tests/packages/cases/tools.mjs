// Compilers, bundlers, linters and test tools.
import { api, ask, called, plant, serve, tree } from "../kit.mjs";

export default {
  typescript: ({ default: ts }) => {
    plant({ "a.ts": "export const a: number = 'b';" });
    const program = ts.createProgram(["a.ts"], { outDir: "out", lib: ["lib.es2022.d.ts"], types: [] });
    program.emit();
    return [program.getSemanticDiagnostics(program.getSourceFile("a.ts")).map((each) => each.messageText), tree("out")];
  },
  "@babel/core": async ({ transformAsync }) => {
    const rename = () => ({ visitor: { Program: (program) => program.scope.rename("a", "b") } });
    const { code, map } = await transformAsync("const a = 1; f(a?.c)", { plugins: [rename], sourceMaps: true });
    return [code, map.mappings];
  },
  "@babel/parser": ({ parseExpression }) => parseExpression("<a /> as B", { plugins: ["jsx", "typescript"] }),
  esbuild: async ({ build }) => {
    plant({ "a.ts": "import { b } from './b'; console.log(b as number)", "b.ts": "export const b = 6 * 7" });
    return (await build({ entryPoints: ["a.ts"], bundle: true, minify: true, write: false })).outputFiles[0].text;
  },
  "@swc/core": async ({ transform }) =>
    (await transform("enum A { B }", { jsc: { parser: { syntax: "typescript" } } })).code,
  prettier: async ({ format }) => [
    await format("const a:B={c:1,'d':[2]}", { parser: "typescript" }),
    await format("a{b:c}", { parser: "css" }),
  ],
  eslint: async ({ ESLint }) => {
    plant({
      "eslint.config.mjs": "export default [{ rules: { eqeqeq: 2, 'no-unused-vars': 1 } }]",
      "a.js": "let a = 1 == b;",
    });
    return (await new ESLint().lintFiles(["a.js"]))[0].messages;
  },
  acorn: ({ parse }) => parse("a ??= 1", { ecmaVersion: "latest" }),
  terser: async ({ minify }) => (await minify("function add(first, second) { if (true) return first + second; }")).code,
  postcss: async ({ default: postcss }) => {
    const plugin = { postcssPlugin: "a", Declaration: { color: (each) => void each.assign({ value: "blue" }) } };
    return (await postcss([plugin]).process("a { color: red }", { from: "a.css", map: true })).css;
  },
  sass: ({ compile }) => {
    plant({ "a.scss": "@use 'b'; a { &:hover { width: b.$c * 2 } }", "_b.scss": "$c: 3px;" });
    return compile("a.scss").css;
  },
  rollup: async ({ rollup }) => {
    plant({ "a.js": "export { b } from './b.js'", "b.js": "export const b = 1, unused = 2" });
    return (await (await rollup({ input: "a.js" })).generate({ format: "cjs" })).output[0].code;
  },
  vite: async ({ build }) => {
    plant({ "index.html": '<script type="module" src="/a.ts"></script>', "a.ts": "document.title = 'a' as string" });
    await build({ logLevel: "silent", build: { modulePreload: false } });
    return Object.values(tree("dist/assets"));
  },
  webpack: async ({ default: webpack }) => {
    plant({ "src/index.js": "import { b } from './b.js'; console.log(b)", "src/b.js": "export const b = 6 * 7" });
    const stats = await called((done) => webpack({ mode: "production" }, done));
    return [stats.compilation.errors.map(String), tree("dist")];
  },
  "source-map": ({ SourceMapConsumer, SourceMapGenerator }) => {
    const map = new SourceMapGenerator();
    map.addMapping({ source: "a.ts", original: { line: 7, column: 2 }, generated: { line: 1, column: 4 } });
    return SourceMapConsumer.with(String(map), null, (consumer) =>
      consumer.originalPositionFor({ line: 1, column: 5 }),
    );
  },
  "source-map-support": async ({ default: support }) => {
    plant({
      "a.cjs": "exports.error = new Error('a')\n//# sourceMappingURL=a.map",
      "a.map": JSON.stringify({ version: 3, sources: ["a.ts"], names: [], mappings: "AAME" }),
    });
    support.install();
    const { error } = (await import("node:module")).createRequire(`${process.cwd()}/`)("./a.cjs");
    return error.stack.replaceAll(process.cwd(), "").split("\n").slice(0, 2);
  },
  diff: ({ createPatch, applyPatch }) => {
    const patch = createPatch("a", "one\ntwo\n", "one\nthree\n");
    return [patch, applyPatch("one\ntwo\n", patch)];
  },
  mocha: async ({ default: Mocha }) => {
    plant({
      "a.cjs":
        "describe('a', () => { it('passes', (done) => { setTimeout(done) }); it('fails', () => { throw Error('no') }) })",
    });
    const seen = [];
    const mocha = new Mocha({ reporter: class {} }).addFile("a.cjs");
    await new Promise((done) => mocha.run(done).on("test end", (test) => seen.push([test.fullTitle(), test.state])));
    return seen;
  },
  jest: async ({ runCLI }) => {
    plant({
      "package.json": "{}",
      "a.test.js":
        "test('passes', () => expect(jest.fn(() => 1)()).toBe(1)); test('fails', () => expect([1]).toEqual([2]))",
    });
    const { results } = await runCLI({ runInBand: true, watchman: false, cacheDirectory: `${process.cwd()}/cache` }, [
      ".",
    ]);
    const [file] = results.testResults;
    if (file.testExecError) throw new Error(file.failureMessage);
    return file.testResults.map(({ title, status }) => [title, status]);
  },
  chai: ({ expect }) => {
    expect({ a: [1] }).to.have.nested.property("a[0]", 1);
    return Promise.try(() => expect(new Map([[1, 2]])).to.deep.equal({ a: 1 })).catch((error) => error.message);
  },
  sinon: async ({ default: sinon }) => {
    const [clock, spy] = [sinon.useFakeTimers(1000), sinon.spy()];
    setInterval(() => spy(Date.now()), 100);
    await clock.tickAsync(250);
    clock.restore();
    return spy.args;
  },
  nock: ({ default: nock }) =>
    serve(api(), async (url) => {
      const scope = nock(url).post("/a", "b").reply(201, { c: 1 });
      return [await ask(`${url}/a`, { method: "POST", body: "b" }), scope.isDone()];
    }),
  "msw/node": async ({ setupServer }) => {
    const { http, HttpResponse } = await import("msw");
    const server = setupServer(http.get("*/users/:id", ({ params }) => HttpResponse.json(params.id)));
    server.listen();
    return await serve(api(), (url) => ask(`${url}/users/7`)).finally(() => server.close());
  },
  supertest: async ({ default: request }) =>
    (await request(api()).post("/a").send({ b: 1 }).expect(200).expect("content-type", /json/)).body,
  "@faker-js/faker": ({ faker }) => {
    faker.seed(1);
    return [faker.person.fullName(), faker.internet.email(), faker.string.uuid()];
  },
};
