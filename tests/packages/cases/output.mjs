// Command lines, logs and telemetry. What a case prints is compared along with its result.
import { api, called, heard, serve, tree } from "../kit.mjs";

export default {
  chalk: ({ default: chalk, Chalk }) => [chalk.red("a"), new Chalk({ level: 3 }).bold.hex("#f80")("b")],
  picocolors: ({ default: colors }) => [colors.isColorSupported, colors.createColors(true).green("a")],
  commander: ({ Command }) => {
    const program = new Command("tool").option("-p, --port <n>", "the port", Number).argument("<file>");
    return [program.parse(["-p", "80", "a"], { from: "user" }).opts(), program.args, program.helpInformation()];
  },
  yargs: async ({ default: yargs }) => {
    const parser = yargs(["-p", "80", "--no-color", "a"])
      .scriptName("tool")
      .option("port", { alias: "p", type: "number" });
    return [parser.parse(), await parser.getHelp()];
  },
  minimist: ({ default: minimist }) => minimist(["-ab", "1", "--c.d=e", "f"]),
  debug: ({ default: debug }) => {
    const lines = [];
    debug.inspectOpts.hideDate = true;
    debug.log = (...parts) => lines.push(parts);
    debug.enable("app:*,-app:quiet");
    for (const name of ["app:db", "app:quiet"]) debug(name)("got %o", { a: new Map([[1, 2]]) });
    return lines;
  },
  ora: ({ default: ora }) => ora({ text: "Working", stream: process.stdout }).start().succeed("Done").isSpinning,
  inquirer: async ({ default: inquirer }) => {
    const { PassThrough } = await import("node:stream");
    const [input, output] = [new PassThrough(), new PassThrough()];
    const answers = inquirer.createPromptModule({ input, output })([{ type: "input", name: "who", message: "Who?" }]);
    output.on("data", function type(chunk) {
      if (!String(chunk).includes("Who?")) return;
      output.off("data", type).resume();
      setTimeout(() => input.write("Ada\n"), 50);
    });
    return await answers;
  },
  "cli-table3": ({ default: Table }) => {
    const table = new Table({ head: ["a", "b"] });
    table.push(["日本", 1]);
    return String(table);
  },
  pino: async ({ default: pino }) => {
    const logger = pino({ base: null, timestamp: false, redact: ["secret"] });
    logger.child({ id: 1 }).info({ secret: "a" }, "hello %s", "world");
    // Node.js writes the line from another thread, so the result could overtake it.
    await heard(logger[pino.symbols.streamSym], "drain");
    return logger.isLevelEnabled("debug");
  },
  winston: async ({ default: { createLogger, format, transports } }) => {
    const file = new transports.File({ filename: "logs/a.log" });
    const logger = createLogger({
      format: format.combine(format.splat(), format.json()),
      transports: [new transports.Console(), file],
    });
    logger.info("hello %s", "world", { id: 1 }).end();
    await heard(file, "finish");
    return tree("logs");
  },
  bunyan: ({ default: bunyan }) => {
    const lines = [];
    const logger = bunyan.createLogger({ name: "app", stream: { write: (line) => lines.push(line) } });
    logger.child({ id: 1 }).warn({ time: new Date(0) }, "hello %j", [1]);
    return lines.map((line) => line.replace(`"pid":${process.pid},`, ""));
  },
  log4js: async ({ default: log4js }) => {
    const file = { type: "file", filename: "logs/a.log", layout: { type: "pattern", pattern: "%p %c %m" } };
    log4js.configure({ appenders: { file }, categories: { default: { appenders: ["file"], level: "info" } } });
    log4js.getLogger("db").warn("slow", { ms: 5 });
    await called(log4js.shutdown);
    return tree("logs");
  },
  "prom-client": async ({ default: { Histogram, collectDefaultMetrics, register } }) => {
    collectDefaultMetrics();
    new Histogram({ name: "wait", help: "Waiting", buckets: [1, 5] }).observe(2);
    return [
      await register.getSingleMetricAsString("wait"),
      (await register.getMetricsAsJSON()).map(({ name }) => name),
    ];
  },
  "@opentelemetry/sdk-trace-node": async ({ NodeTracerProvider, InMemorySpanExporter, SimpleSpanProcessor }) => {
    const exporter = new InMemorySpanExporter();
    const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
    provider.register();
    const tracer = provider.getTracer("app");
    await tracer.startActiveSpan("outer", async (span) => {
      await called(setImmediate);
      tracer.startSpan("inner").end();
      span.end();
    });
    const [inner, outer] = exporter.getFinishedSpans();
    return [inner.name, outer.name, inner.parentSpanContext.spanId === outer.spanContext().spanId];
  },
  "@sentry/node": (Sentry) => {
    const bodies = [];
    return serve(
      api(({ body }) => bodies.push(body)),
      async (_, port) => {
        Sentry.init({ dsn: `http://key@127.0.0.1:${port}/1` });
        Sentry.captureException(new RangeError("too far"), { tags: { a: "b" } });
        await Sentry.close(10000);
        const event = bodies
          .flatMap((body) => body.split("\n"))
          .map((line) => JSON.parse(line))
          .find((item) => item.exception);
        return [event.exception.values[0].type, event.exception.values[0].value, event.tags];
      },
    );
  },
};
