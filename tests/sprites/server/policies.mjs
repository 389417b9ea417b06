// Policies are checked and kept, but not enforced: a stand-in Sprite has no network beyond its loopback.
import { Refusal, readJson, reply } from "../http.mjs";

const isRule = ({ domain, action, include }) =>
  include === "defaults" || (/^(\*|(\*\.)?[\w.-]+)$/.test(domain ?? "") && ["allow", "deny"].includes(action));

const KINDS = {
  network: { unset: { rules: [] }, valid: ({ rules }) => Array.isArray(rules) && rules.every(isRule) },
  privileges: { unset: {}, valid: ({ profile = "" }) => ["", "minimal", "standard", "privileged"].includes(profile) },
  resources: { unset: {}, valid: ({ memory }) => memory === undefined || memory.limit_mb > 0 },
};

export const policyRoutes = {
  "GET /policy/(network|privileges|resources)"({ sprite, response }, kind) {
    reply(response, 200, sprite.policies[kind] ?? KINDS[kind].unset);
  },

  async "POST /policy/(network|privileges|resources)"({ sprite, request, response, inside }, kind) {
    if (inside) throw new Refusal(403, "policies are read-only from inside a sprite");
    const policy = await readJson(request);
    if (!KINDS[kind].valid(policy)) throw new Refusal(400, `invalid ${kind} policy`);
    sprite.policies[kind] = policy;
    reply(response, 204);
  },

  "DELETE /policy/(privileges|resources)"({ sprite, response, inside }, kind) {
    if (inside) throw new Refusal(403, "policies are read-only from inside a sprite");
    delete sprite.policies[kind];
    reply(response, 204);
  },
};
