// `fetch` and `https` in the isolate judge a server's certificate as Node.js does.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { World } from "../credentials/world.mjs";

const AUTHORITY = "basicConstraints=critical,CA:TRUE";
const NAME = "subjectAltName=DNS:localhost";
const ROOTS = { root: "", narrow: "-addext 'nameConstraints=permitted;DNS:example.test'" };
const ISSUERS = { middle: AUTHORITY, plain: "basicConstraints=CA:FALSE" };
/** Each has its issuer, its extensions and further options of `openssl x509`. With no extension it is of version 1. */
const SITES = {
  "version 1": [["root", ""], "ok"],
  "version 1, through an intermediate": [["middle", ""], "ok"],
  "an authority's own, through an intermediate": [["middle", `${AUTHORITY}\n${NAME}`], "ok"],
  "issued by one that is no authority": [["plain", NAME], "INVALID_PURPOSE"],
  "outside the root's names": [["narrow", NAME], "UNSPECIFIED"],
  "version 1, outside the root's names": [["narrow", "", "-subj /CN=api.localhost"], "UNSPECIFIED"],
  "for clients alone": [["root", `${NAME}\nextendedKeyUsage=clientAuth`], "INVALID_PURPOSE"],
  "an unknown critical extension": [["root", `${AUTHORITY}\n${NAME}\n1.2.3.4=critical,ASN1:NULL`], "UNSPECIFIED"],
  "for another name": [["root", "subjectAltName=DNS:other.test"], "ERR_TLS_CERT_ALTNAME_INVALID"],
  expired: [["root", "", "-days 0"], "CERT_HAS_EXPIRED"],
};

test("certificates that openssl makes", async (context) => {
  await using world = await World.create();
  const request = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
  const issue = (name, subject, issuer, extensions, options = "") =>
    world.outside(`${request} -subj /CN=${subject} -keyout ${name}.key |
      openssl x509 -req -CA ${issuer}.pem -CAkey ${issuer}.key -days 2 ${options} -out ${name}.pem ${extensions && `-extfile ${world.write("extensions", extensions)}`}`);
  const read = (name) => readFileSync(`${world.project}/${name}`, "utf8");
  for (const [name, options] of Object.entries(ROOTS)) {
    await world.outside(`${request} -x509 -days 2 -subj /CN=${name} ${options} -keyout ${name}.key -out ${name}.pem`);
  }
  for (const [name, extensions] of Object.entries(ISSUERS)) await issue(name, name, "root", extensions);
  world.env.NODE_EXTRA_CA_CERTS = world.write("../roots.pem", read("root.pem") + read("narrow.pem"));
  const session = world.session();

  for (const [name, [[issuer, ...rest], expected]] of Object.entries(SITES)) {
    await context.test(name, async () => {
      await issue("site", "localhost", issuer, ...rest);
      // One that is valid for no days ends with the second in which it was made.
      if (name === "expired") await setTimeout(1100);
      const cert = read("site.pem") + (issuer in ISSUERS ? read(`${issuer}.pem`) : "");
      const server = createServer({ key: read("site.key"), cert }, (_, response) => response.end());
      await once(server.listen(0, "127.0.0.1"), "listening");
      world.defer(() => server.close().closeAllConnections());
      const code = `const url = "https://localhost:${server.address().port}";
        const requests = [fetch(url), require("events").once(require("https").get(url), "response")];
        return Promise.all(requests.map((each) => each.then(() => "ok", (error) => (error.cause ?? error).code)))`;
      for (const engine of ["node", "isolate"]) {
        const { value, text } = await session.run(code, { engine });
        assert.deepEqual(value, [expected, expected], `${engine}: ${text}`);
      }
    });
  }
});
