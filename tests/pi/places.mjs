// A throwaway home that is configured for the test Docker engine or for the Sprites stand-in, and a way to look
// into its environments that does not go through the product.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { startStandIn } from "../sprites/stand-in.mjs";
import { Home } from "./pi.mjs";

export const USER_CONFIG = "../.pi/agent/pi-run-code.json";
const SPRITES_CONFIG = "../.pi/agent/sprites.json";

class Place {
  /** Begins the name of all that the test makes, since the engine is shared. */
  prefix = `t${randomBytes(4).toString("hex")}`;
  sprites = {};

  /** Adds to the user's sprites.json. */
  configure(keys) {
    this.home.write({ [SPRITES_CONFIG]: Object.assign(this.sprites, keys) });
  }
}

export class Docker extends Place {
  static async open(files) {
    const engine = process.env.PI_RUN_CODE_TEST_DOCKER;
    assert.ok(engine, "NOT TESTED: this needs a Docker engine; run it through tools/with-docker");
    const place = new Docker();
    place.home = await Home.create(files);
    place.home.env.DOCKER_HOST = engine;
    return place;
  }

  async docker(...args) {
    const env = { PATH: process.env.PATH, DOCKER_HOST: process.env.PI_RUN_CODE_TEST_DOCKER };
    return (await promisify(execFile)("docker", args, { env })).stdout;
  }

  /** Makes Docker the configured back end, with an image that has Pi, and `directory` at the path it has here. */
  async provide(directory) {
    const [seed, image] = [`${this.prefix}-seed`, `${this.prefix}:test`];
    await this.docker("run", "--network=none", "--name", seed, "pi:test", "mkdir", "-p", directory);
    await this.docker("cp", `${directory}/.`, `${seed}:${directory}`);
    await this.docker("commit", seed, image);
    await this.docker("rm", seed);
    this.home.write({ [USER_CONFIG]: { backend: { kind: "docker", image, network: "none" } } });
  }

  sh(name, script) {
    return this.docker("exec", name, "sh", "-c", script);
  }

  async names() {
    const listed = await this.docker("ps", "--all", "--format={{.Names}}", `--filter=name=${this.prefix}`);
    return listed.split("\n").filter(Boolean).sort();
  }

  async projectContainers() {
    return (await this.docker("ps", "-aq", `--filter=volume=${this.home.project}`)).split("\n").filter(Boolean);
  }

  async close() {
    try {
      await this.home.quit();
    } finally {
      const containers = [...(await this.names()), ...(await this.projectContainers())];
      if (containers.length > 0) await this.docker("rm", "--force", ...containers);
      const images = (await this.docker("images", "--format={{.Repository}}:{{.Tag}}")).split("\n");
      const own = images.filter((image) => image.includes(this.prefix));
      if (own.length > 0) await this.docker("rmi", "--force", ...own);
      await this.home[Symbol.asyncDispose]();
    }
  }
}

export class Sprites extends Place {
  static async open(files) {
    const place = new Sprites();
    [place.home, place.standIn] = await Promise.all([Home.create(files), startStandIn()]);
    place.home.env.SPRITES_TOKEN = place.standIn.token;
    place.configure({ baseURL: place.standIn.url });
    return place;
  }

  /** Gives later Sprites Pi, and `directory` at the path it has here. */
  async provide(directory) {
    const modules = join(import.meta.dirname, "node_modules");
    for (const path of [directory, modules]) await this.standIn.control("share", { path });
    await this.standIn.control("share", { path: join(modules, ".bin/pi"), program: "pi" });
  }

  async sh(name, script) {
    const { status, stdout, stderr } = await this.standIn.sh(name, `cd /workspace/project 2>/dev/null; ${script}`);
    assert.equal(status, 0, stderr);
    return stdout;
  }

  async names() {
    const { sprites } = JSON.parse((await this.standIn.api("GET", "/v1/sprites")).text);
    return sprites.map(({ name }) => name).sort();
  }

  async close() {
    try {
      await this.home[Symbol.asyncDispose]();
    } finally {
      await this.standIn.stop();
    }
  }
}
