import * as fs from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { Refusal, readBody, readJson, reply } from "../http.mjs";

const octal = (mode) => (mode & 0o7777).toString(8).padStart(4, "0");

async function entry(path) {
  const stats = await fs.lstat(path);
  const isDir = stats.isDirectory();
  const type = isDir ? "directory" : stats.isSymbolicLink() ? "symlink" : "file";
  return { name: basename(path), path, type, size: stats.size, mode: octal(stats.mode), modTime: stats.mtime, isDir };
}

/** Gives `act` the parameters, from the query or a JSON body, with their paths made absolute. */
function route(act) {
  return async (call) => {
    const { request, response, query, faults } = call;
    const given = { ...(request.method === "POST" && (await readJson(request))), ...Object.fromEntries(query) };
    for (const key of ["path", "source", "dest"]) given[key] &&= resolve(given.workingDir ?? "/", given[key]);
    given.recursive = String(given.recursive) === "true";
    try {
      const answer = await act(given, call);
      if (Buffer.isBuffer(answer)) response.end(answer);
      else reply(response, 200, answer);
    } catch (error) {
      const code = faults.documented ? (error.info?.code ?? error.code) : undefined;
      const missing = error.code === "ENOENT";
      const path = given.path ?? given.source;
      const message = missing ? `open ${path}: no such file or directory` : error.message;
      throw new Refusal(missing ? 404 : 400, { error: message, code, path });
    }
  };
}

export const fileRoutes = {
  "GET /fs/read": route(({ path }) => fs.readFile(path)),

  "PUT /fs/write": route(async ({ path, mode = "0644" }, { request }) => {
    const content = await readBody(request);
    await fs.mkdir(dirname(path), { recursive: true });
    await fs.writeFile(path, content);
    await fs.chmod(path, mode);
    return { path, size: content.length, mode };
  }),

  "GET /fs/list": route(async ({ path, recursive }, { faults }) => {
    const names = (await fs.stat(path)).isDirectory() ? await fs.readdir(path, { recursive }) : [""];
    const entries = await Promise.all(names.sort().map((name) => entry(join(path, name))));
    return { path, count: entries.length, entries: entries.length || faults.documented ? entries : null };
  }),

  "DELETE /fs/delete": route(async ({ path, recursive }) => {
    if (!recursive && (await fs.lstat(path)).isDirectory()) await fs.rmdir(path);
    else await fs.rm(path, { recursive });
    return { deleted: [path], count: 1 };
  }),

  "POST /fs/rename": route(async ({ source, dest }) => {
    await fs.rename(source, dest);
    return { source, dest };
  }),

  "POST /fs/copy": route(async ({ source, dest, recursive }) => {
    await fs.cp(source, dest, { recursive });
    return { source, dest, count: 1 };
  }),

  "POST /fs/chmod": route(async ({ path, mode }) => {
    await fs.chmod(path, mode);
    return { path, mode, count: 1 };
  }),
};
