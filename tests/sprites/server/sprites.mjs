// The Sprites of the one organisation.
import { randomUUID } from "node:crypto";
import { Refusal, readJson, reply } from "../http.mjs";
import { Machine } from "./machine.mjs";

const PAGE = 50;

/** The live service's words for a restricted token are not on record, so these are our own. */
function checkName({ prefix = "" }, name) {
  if (name.startsWith(prefix)) return;
  throw new Refusal(403, { error: `token is restricted to sprite names starting with "${prefix}"` });
}

export function find({ sprites, grant, faults }, name) {
  checkName(grant, name);
  if (sprites.has(name)) return sprites.get(name);
  if (faults.missingIs500) throw new Refusal(500, { error: "failed to retrieve sprite" });
  throw new Refusal(404, { error: "sprite not found" });
}

function show({ faults }, sprite) {
  return { ...sprite.record, status: sprite.machine.running && !faults.wrongColdStatus ? "running" : "cold" };
}

function checkUrlSettings(settings) {
  if (settings && !["sprite", "public"].includes(settings.auth)) throw new Refusal(400, { errors: ["invalid auth"] });
}

export const spriteRoutes = {
  async "POST /v1/sprites"(call) {
    const { sprites, grant, faults } = call;
    const { name, labels, url_settings } = await readJson(call.request);
    if (!/^[a-z0-9-]{1,63}$/.test(name ?? "")) throw new Refusal(400, { errors: ["invalid sprite name format"] });
    checkUrlSettings(url_settings);
    checkName(grant, name);
    if (sprites.has(name)) throw new Refusal(faults.duplicateIs400 ? 400 : 409, { error: "sprite already exists" });
    if ([...sprites.values()].filter((each) => each.creator === grant).length >= (grant.maxSprites ?? Infinity)) {
      throw new Refusal(403, { error: `token is restricted to at most ${grant.maxSprites} sprites` });
    }
    const now = new Date();
    const record = {
      id: `sprite-${randomUUID()}`,
      name,
      organization: "stand-in",
      url: `https://${name}-0000.sprites.invalid`,
      url_settings: url_settings ?? { auth: "sprite" },
      labels,
      created_at: now,
      updated_at: now,
      version: null,
      environment_version: null,
    };
    const machine = new Machine(name, call.host);
    const sprite = { record, machine, creator: grant, checkpoints: [], versions: 0, policies: {}, tasks: {} };
    sprite.insideApi = call.serveInside(sprite);
    sprites.set(name, sprite);
    reply(call.response, 201, show(call, sprite));
  },

  "GET /v1/sprites"(call) {
    const { sprites, grant, query, faults } = call;
    const size = Number(query.get("max_results") ?? PAGE);
    if (!(size >= 1 && size <= PAGE)) throw new Refusal(400, { errors: [`max_results must be from 1 to ${PAGE}`] });
    const after = Buffer.from(query.get("continuation_token") ?? "", "base64").toString();
    const names = [...sprites.keys()]
      .filter(
        (name) => name > after && name.startsWith(query.get("prefix") ?? "") && name.startsWith(grant.prefix ?? ""),
      )
      .sort();
    const more = names.length > size;
    reply(call.response, 200, {
      sprites: names.slice(0, size).map((name) => show(call, sprites.get(name))),
      has_more: more || Boolean(faults.hasMoreWithoutToken),
      next_continuation_token: more ? Buffer.from(names[size - 1]).toString("base64") : null,
    });
  },

  "GET /v1/sprites/:name"(call, name) {
    reply(call.response, 200, show(call, find(call, name)));
  },

  async "PUT /v1/sprites/:name"(call, name) {
    const { record } = find(call, name);
    const { url_settings = record.url_settings, labels = record.labels } = await readJson(call.request);
    checkUrlSettings(url_settings);
    Object.assign(record, { url_settings, labels, updated_at: new Date() });
    reply(call.response, 200, call.documented ? record : { name, url: record.url, url_settings });
  },

  async "DELETE /v1/sprites/:name"(call, name) {
    const sprite = find(call, name);
    call.sprites.delete(name);
    sprite.insideApi.close();
    await sprite.machine.destroy();
    reply(call.response, 204);
  },
};
