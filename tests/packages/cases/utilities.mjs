// Collections, time, identifiers, scheduling and streams.
import { drain, plant } from "../kit.mjs";

export default {
  lodash: ({ default: _ }) => [
    _.groupBy([1.2, 1.5, 2], Math.floor),
    _.merge({ a: [1] }, { a: [2, 3] }),
    _.template("<%= a %>!")({ a: 1 }),
  ],
  underscore: ({ default: _ }) => _.chain(["bb", "a", "bb"]).uniq().sortBy("length").value(),
  ramda: (R) => R.pipe(R.map(R.inc), R.filter(R.lt(2)), R.sum)([1, 2, 3]),
  async: ({ default: flow }) => flow.mapLimit([1, 2, 3], 2, (n, done) => setImmediate(done, null, n * 2)),
  bluebird: ({ default: Bluebird }) => Bluebird.map([1, 2, 3], (n) => Bluebird.delay(1, n * n), { concurrency: 2 }),
  rxjs: (rx) =>
    rx.lastValueFrom(
      rx.interval(1).pipe(
        rx.take(4),
        rx.scan((a, b) => a + b),
        rx.toArray(),
      ),
    ),
  immer: ({ produce }) => produce({ list: [1] }, (draft) => void draft.list.push(2)),
  moment: ({ default: moment }) => moment.utc("2024-01-31").add(1, "month").format("dddd, MMMM Do YYYY"),
  "moment-timezone": ({ default: moment }) => moment.utc("2024-07-01T12:00").tz("America/New_York").format("LLL z"),
  dayjs: ({ default: dayjs }) => dayjs("2024-02-10").endOf("month").format("ddd DD MMM YYYY HH:mm"),
  "date-fns": ({ format, addBusinessDays }) => format(addBusinessDays(new Date(2024, 0, 5), 3), "PPPP"),
  luxon: ({ DateTime }) =>
    DateTime.fromISO("2024-07-01T12:00Z").setZone("Asia/Tokyo").setLocale("fr").toLocaleString(DateTime.DATETIME_FULL),
  ms: ({ default: ms }) => [ms("2.5 hrs"), ms(90000, { long: true })],
  semver: ({ default: semver }) => [
    semver.maxSatisfying(["1.2.3", "1.9.0", "2.0.0"], "^1.2"),
    semver.inc("1.2.3", "preminor", "rc"),
  ],
  uuid: ({ v4, v5, v7, version }) => [v5("example.com", v5.DNS), version(v4()), version(v7())],
  nanoid: ({ nanoid, customAlphabet }) => [/^[\w-]{21}$/.test(nanoid()), /^[ab]{8}$/.test(customAlphabet("ab", 8)())],
  "lru-cache": ({ LRUCache }) => [...new LRUCache({ max: 2, ttl: 60000 }).set("a", 1).set("b", 2).set("c", 3)],
  "p-limit": ({ default: pLimit }) => {
    const limit = pLimit(2);
    return Promise.all([1, 2, 3].map((n) => limit(async () => [n, limit.activeCount])));
  },
  "p-queue": async ({ default: PQueue }) => {
    const [queue, order] = [new PQueue({ concurrency: 1, autoStart: false }), []];
    for (const priority of [1, 3, 2]) queue.add(() => order.push(priority), { priority });
    await queue.start().onIdle();
    return order;
  },
  "p-retry": ({ default: pRetry }) =>
    pRetry((attempt) => (attempt < 3 ? Promise.reject(new Error("again")) : attempt), { minTimeout: 1 }),
  eventemitter3: ({ EventEmitter }) => {
    const emitter = new EventEmitter().once("a", console.log);
    return [emitter.emit("a", 1, 2), emitter.emit("a", 3)];
  },
  deepmerge: ({ default: merge }) => merge({ a: { b: [1] } }, { a: { b: [2], c: 3 } }),
  "fast-deep-equal": ({ default: equal }) => [equal({ a: [new Date(1)] }, { a: [new Date(1)] }), equal(/a/, /a/g)],
  "decimal.js": ({ Decimal }) => [new Decimal(0.1).plus(0.2), Decimal.sqrt(2)],
  "bignumber.js": ({ default: BigNumber }) => new BigNumber(2).pow(100).div(3).toFormat(2),
  "reflect-metadata": () => {
    class Base {}
    Reflect.defineMetadata("role", "admin", Base);
    return Reflect.getMetadata("role", class extends Base {});
  },
  tslib: ({ __awaiter, __rest }) =>
    __awaiter(null, [], Promise, function* () {
      return __rest(yield Promise.resolve({ a: 1, b: 2 }), ["a"]);
    }),
  "core-js": () => [
    [1, 2, 3].filterReject((n) => n > 1),
    structuredClone(new Set([1])).size,
    new URL("http://a/b/../c").href,
  ],
  "readable-stream": ({ default: { Readable } }) =>
    Readable.from([1, 2, 3])
      .map((n) => n * 2)
      .toArray(),
  through2: async ({ default: through }) => {
    const upper = through((chunk, _, done) => done(null, String(chunk).toUpperCase()));
    upper.end("abc");
    return String(await drain(upper));
  },
  "cron-parser": ({ CronExpressionParser }) =>
    CronExpressionParser.parse("0 9 * * MON", { currentDate: "2024-03-01", tz: "America/New_York" }).take(2),
  "node-cron": ({ default: cron }) =>
    new Promise((resolve) => {
      const task = cron.schedule("* * * * * *", () => {
        task.stop();
        resolve([cron.validate("*/5 * * * *"), cron.validate("61 * * * *")]);
      });
    }),
  bottleneck: ({ default: Bottleneck }) => {
    const limiter = new Bottleneck({ maxConcurrent: 1, minTime: 2 });
    return Promise.all([1, 2, 3].map((n) => limiter.schedule(async () => n * 2)));
  },
  piscina: async ({ Piscina }) => {
    plant({ "add.mjs": "export default ([a, b]) => a + b" });
    const pool = new Piscina({ filename: `${process.cwd()}/add.mjs`, maxThreads: 1 });
    return await pool.run([2, 3]).finally(() => pool.destroy());
  },
};
