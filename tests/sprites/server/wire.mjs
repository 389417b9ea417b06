// The network between a client and the API: it has a latency, and it can break.
import { connect, createServer } from "node:net";

const WINDOW_BYTES = 4 << 20;

export class Wire {
  roundTripMs = 0;
  #clients = new Set();

  constructor(apiSocket) {
    this.server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
      const api = connect({ path: apiSocket, allowHalfOpen: true });
      this.#clients.add(client);
      client.on("close", () => this.#clients.delete(client));
      // A new connection costs two round trips before its first byte leaves: TCP's and TLS's.
      this.#carry(client, api, performance.now() + 2 * this.roundTripMs);
      this.#carry(api, client, 0);
    });
  }

  cut() {
    for (const client of this.#clients) client.resetAndDestroy();
  }

  #carry(from, to, opensAt) {
    const queue = [];
    let bytes = 0;
    const regulate = () => (bytes > WINDOW_BYTES || to.writableNeedDrain ? from.pause() : from.resume());
    const deliver = () => {
      while (queue.length && queue[0].due <= performance.now()) queue.shift().act();
      if (queue.length) setTimeout(deliver, Math.max(0, queue[0].due - performance.now()));
      regulate();
    };
    const send = (act) => {
      const due = Math.max(performance.now(), opensAt) + this.roundTripMs / 2;
      if (queue.push({ due, act }) === 1) deliver();
      else regulate();
    };
    from.on("data", (chunk) => {
      bytes += chunk.length;
      send(() => {
        bytes -= chunk.length;
        if (to.writable) to.write(chunk);
      });
    });
    to.on("drain", regulate).on("close", () => from.resume());
    from.on("end", () => send(() => to.end()));
    from.on("close", () => send(() => to.destroySoon()));
    from.on("error", () => {});
  }
}
