// Files, commands and archives. Archives are read back, since deflate may choose other bytes than Node's.
import { called, drain, heard, plant, tree } from "../kit.mjs";

export default {
  "fs-extra": async ({ default: fse }) => {
    await fse.outputJson("a/b/c.json", { d: 1 });
    await fse.copy("a", "e");
    await fse.move("e", "a/f");
    return tree("a");
  },
  "graceful-fs": async ({ default: graceful }) => {
    await called((done) => graceful.writeFile("a.txt", "hello", done));
    return String(await drain(graceful.createReadStream("a.txt", { start: 1 })));
  },
  glob: async ({ glob }) => {
    plant({ "a/b.js": "", "a/c/d.ts": "", "a/.e.js": "" });
    return (await glob("a/**/*.{js,ts}")).sort();
  },
  "fast-glob": async ({ default: find }) => {
    plant({ "a/b.js": "", "a/c/d.js": "", "a/c/e.md": "" });
    return (await find(["a/**", "!**/*.md"])).sort();
  },
  globby: async ({ globby }) => {
    // Without a repository of its own, this one's rules would ignore every file.
    plant({ "a/.git/HEAD": "", "a/b.js": "", "a/c.log": "", "a/.gitignore": "*.log" });
    return await globby("**", { cwd: "a", gitignore: true });
  },
  minimatch: ({ minimatch }) => minimatch.match(["a/b.js", "a/.c.js", "d.ts"], "**/*.+(js|ts)"),
  micromatch: ({ default: micromatch }) => micromatch(["a1.js", "a4.js", "b.js"], ["a{1..3}.js", "b*"]),
  ignore: ({ default: ignore }) => ignore().add(["*.log", "!keep.log"]).filter(["a.log", "keep.log", "b/c.js"]),
  rimraf: async ({ rimraf }) => {
    plant({ "a/b/c/d.txt": "", "a/e.txt": "kept" });
    return [await rimraf("a/b"), tree("a")];
  },
  mkdirp: async ({ mkdirp }) => [(await mkdirp("a/b/c")).replace(process.cwd(), ""), await mkdirp("a/b")],
  tmp: async ({ default: tmp }) => {
    const { existsSync, statSync } = await import("node:fs");
    const file = tmp.fileSync({ postfix: ".txt" });
    const { mode } = statSync(file.name);
    file.removeCallback();
    return [mode, existsSync(file.name)];
  },
  chokidar: async ({ watch }) => {
    plant({ "a/old.txt": "" });
    const watcher = watch("a", { ignoreInitial: true });
    await heard(watcher, "ready");
    plant({ "a/new.txt": "" });
    return await heard(watcher, "add").finally(() => watcher.close());
  },
  execa: async ({ execa }) => {
    const sorted = await execa("sort", { input: "b\na\n" }).pipe("tr", ["a-z", "A-Z"]);
    const failed = await execa("sh", ["-c", "echo no >&2; exit 3"], { reject: false });
    return [sorted.stdout, failed.exitCode, failed.message];
  },
  "cross-spawn": async ({ spawn, spawnSync }) => [
    String(await drain(spawn("echo", ["a b"]).stdout)),
    spawnSync("no-such-program").error.code,
  ],
  shelljs: ({ default: shell }) => {
    shell.mkdir("-p", "a/b");
    shell.ShellString("one\ntwo\n").to("a/b/c.txt");
    shell.sed("-i", "two", "three", "a/b/c.txt");
    return [shell.grep("th", "a/b/c.txt").stdout, shell.exec("cat a/b/c.txt", { silent: true }).stdout];
  },
  which: async ({ default: which }) => [await which("sh"), which.sync("no-such-program", { nothrow: true })],
  "simple-git": async ({ simpleGit }) => {
    plant({ "repo/a.txt": "one\n" });
    const git = simpleGit("repo", { config: ["user.name=A", "user.email=a@example.com"] });
    await git.init();
    await git.add("a.txt");
    return [(await git.commit("Begin")).summary, (await git.log()).latest.message];
  },
  archiver: async ({ ZipArchive }) => {
    const { default: AdmZip } = await import("adm-zip");
    plant({ "a/b.txt": "hello ".repeat(50) });
    const archive = new ZipArchive().directory("a", "c").append("text", { name: "d.txt" });
    const [bytes] = await Promise.all([drain(archive), archive.finalize()]);
    return Object.fromEntries(
      new AdmZip(bytes)
        .getEntries()
        .map((entry) => [entry.entryName, String(entry.getData())])
        .sort(),
    );
  },
  tar: async ({ create, extract }) => {
    plant({ "a/b/c.txt": "hello", "out/old.txt": "" });
    await create({ gzip: true, file: "a.tgz" }, ["a"]);
    await extract({ file: "a.tgz", cwd: "out", strip: 1 });
    return tree("out");
  },
  "adm-zip": ({ default: AdmZip }) => {
    const zip = new AdmZip();
    zip.addFile("a/é.txt", Buffer.from("hello"));
    zip.writeZip("a.zip");
    new AdmZip("a.zip").extractAllTo("out");
    return tree("out");
  },
  jszip: async ({ default: JSZip }) => {
    const bytes = await drain(new JSZip().file("a/b.txt", "héllo").generateNodeStream({ compression: "DEFLATE" }));
    return (await JSZip.loadAsync(bytes)).file("a/b.txt").async("string");
  },
  yauzl: async ({ default: yauzl }) => {
    const { default: JSZip } = await import("jszip");
    plant({
      "a.zip": await new JSZip().file("b.txt", "hello").generateAsync({ type: "nodebuffer", compression: "DEFLATE" }),
    });
    const zip = await called((done) => yauzl.open("a.zip", { lazyEntries: true }, done));
    zip.readEntry();
    const entry = await heard(zip, "entry");
    return [entry.fileName, String(await drain(await called((done) => zip.openReadStream(entry, done))))];
  },
  pako: ({ deflate, inflate }) => {
    const bytes = deflate("hello ".repeat(5));
    return [[...bytes], new TextDecoder().decode(inflate(bytes))];
  },
  cosmiconfig: async ({ cosmiconfig }) => {
    plant({ "a/.toolrc.yaml": "b: 1", "c/tool.config.mjs": "export default { d: 2 }" });
    return [(await cosmiconfig("tool").search("a")).config, (await cosmiconfig("tool").search("c")).config];
  },
  resolve: ({ default: resolve }) => {
    plant({ "node_modules/a/package.json": '{ "main": "lib" }', "node_modules/a/lib/index.js": "" });
    return [resolve.sync("a", { basedir: process.cwd() }).replace(process.cwd(), ""), resolve.isCore("node:fs")];
  },
};
