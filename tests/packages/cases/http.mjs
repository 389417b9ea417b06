// Web frameworks, their middleware, and HTTP clients.
import { api, ask, called, heard, plant, serve } from "../kit.mjs";

export default {
  express: ({ default: express }) => {
    plant({ "public/a.txt": "hello" });
    const app = express().use(express.static("public"));
    app.get("/users/:id", (request, response) => response.status(201).json([request.params, request.query]));
    return serve(app, async (url) => [
      await ask(`${url}/users/7?a=1`, {}, "etag"),
      await ask(`${url}/a.txt`, {}, "content-type"),
      await ask(`${url}/b`),
    ]);
  },
  fastify: async ({ default: fastify }) => {
    const app = fastify().post(
      "/",
      { schema: { body: { type: "object", required: ["a"] } } },
      async ({ body }) => body,
    );
    const url = await app.listen({ host: "127.0.0.1", port: 0 });
    const post = (body) => ask(url, { method: "POST", headers: { "content-type": "application/json" }, body });
    return await Promise.all([post('{"a":1}'), post("{}")]).finally(() => app.close());
  },
  koa: ({ default: Koa }) => {
    const app = new Koa().use((context) => {
      context.cookies.set("a", "b");
      context.body = { query: context.query };
    });
    return serve(app.callback(), (url) => ask(`${url}/?c=1`, {}, "set-cookie", "content-type"));
  },
  "@hapi/hapi": async ({ default: hapi }) => {
    const server = hapi.server({ host: "127.0.0.1" });
    server.route({ method: "POST", path: "/{id}", handler: ({ params, payload }) => ({ params, payload }) });
    await server.start();
    return await ask(`${server.info.uri}/7`, { method: "POST", body: new URLSearchParams("a=1") }).finally(() =>
      server.stop(),
    );
  },
  hono: async ({ Hono }) => {
    const { createAdaptorServer } = await import("@hono/node-server");
    const app = new Hono().post("/:id", async (context) =>
      context.json([context.req.param(), await context.req.text()]),
    );
    return serve(createAdaptorServer(app), (url) => ask(`${url}/7`, { method: "POST", body: "a" }, "content-type"));
  },
  "@nestjs/core": async ({ NestFactory }) => {
    const { Controller, Get, Module } = await import("@nestjs/common");
    class Users {
      list() {
        return ["Ada"];
      }
    }
    class App {}
    Get()(Users.prototype, "list", Object.getOwnPropertyDescriptor(Users.prototype, "list"));
    Controller("users")(Users);
    Module({ controllers: [Users] })(App);
    const app = await NestFactory.create(App, { logger: ["error"] });
    await app.listen(0, "127.0.0.1");
    return await ask(`${await app.getUrl()}/users`).finally(() => app.close());
  },
  "body-parser": async ({ default: parser }) => {
    const { gzipSync } = await import("node:zlib");
    const headers = { "content-type": "application/json", "content-encoding": "gzip" };
    return serve(
      (request, response) => parser.json()(request, response, () => response.end(request.body.a)),
      (url) => ask(url, { method: "POST", headers, body: gzipSync('{"a":"é"}') }),
    );
  },
  cors: ({ default: cors }) =>
    serve(
      (request, response) => cors({ origin: /example/ })(request, response, () => response.end()),
      (url) =>
        ask(
          url,
          { method: "OPTIONS", headers: { origin: "https://example.com" } },
          "access-control-allow-origin",
          "vary",
        ),
    ),
  helmet: ({ default: helmet }) =>
    serve(
      (request, response) => helmet()(request, response, () => response.end()),
      (url) => ask(url, {}, "content-security-policy", "x-frame-options"),
    ),
  compression: ({ default: compression }) =>
    serve(
      (request, response) =>
        compression({ threshold: 0 })(request, response, () =>
          response.setHeader("content-type", "text/plain").end("hello"),
        ),
      (url) =>
        Promise.all(
          ["gzip", "br"].map((each) => ask(url, { headers: { "accept-encoding": each } }, "content-encoding")),
        ),
    ),
  "cookie-parser": async ({ default: cookieParser }) => {
    const app = (await import("express")).default().use(cookieParser("secret"));
    app.get("/", (request, response) => response.cookie("b", "c", { signed: true }).json(request.cookies));
    return serve(app, (url) => ask(url, { headers: { cookie: "a=j:[1]" } }, "set-cookie"));
  },
  "express-session": async ({ default: session }) => {
    const app = (await import("express"))
      .default()
      .use(session({ secret: "secret", resave: false, saveUninitialized: false }));
    app.get("/", ({ session }, response) => {
      session.visits = (session.visits ?? 0) + 1;
      response.json(session.visits);
    });
    return serve(app, async (url) => ask(url, { headers: { cookie: (await ask(url, {}, "set-cookie"))[2] } }));
  },
  "express-rate-limit": async ({ rateLimit }) => {
    const app = (await import("express")).default().use(rateLimit({ limit: 1 }), (_, response) => response.end("a"));
    return serve(app, async (url) => [await ask(url, {}, "x-ratelimit-remaining"), await ask(url)]);
  },
  morgan: ({ default: morgan }) =>
    serve(
      (request, response) =>
        morgan(":remote-addr :method :url HTTP/:http-version :status")(request, response, () => response.end("a")),
      (url) => ask(`${url}/b`),
    ),
  multer: async ({ default: multer }) => {
    const app = (await import("express")).default().use(multer({ dest: "uploads" }).single("file"));
    app.post("/", ({ body, file }, response) => response.json([body, file.originalname, file.mimetype, file.size]));
    const body = new FormData();
    body.set("a", "é");
    body.set("file", new File(["hello"], "b.txt", { type: "text/plain" }));
    return serve(app, (url) => ask(url, { method: "POST", body }));
  },
  passport: async ({ default: passport }) => {
    const { Strategy } = await import("passport-local");
    passport.use(new Strategy((name, password, done) => done(null, password === "right" && { name })));
    const app = (await import("express")).default().use(passport.authenticate("local", { session: false }));
    app.get("/", ({ user }, response) => response.json(user));
    return serve(app, (url) =>
      Promise.all(["right", "wrong"].map((each) => ask(`${url}/?username=a&password=${each}`))),
    );
  },
  "http-proxy-middleware": ({ createProxyMiddleware }) =>
    serve(api(), (target) =>
      serve(createProxyMiddleware({ target, pathRewrite: { "^/api": "" } }), (url) =>
        ask(`${url}/api/a`, { method: "PUT", body: "b" }),
      ),
    ),
  axios: ({ default: axios }) =>
    serve(api(), async (url) => (await axios.post(`${url}/a`, { b: 1 }, { params: { c: "é" } })).data),
  "node-fetch": ({ default: request }) =>
    serve(api(), async (url) => (await request(url, { method: "POST", body: new URLSearchParams("a=1") })).json()),
  got: ({ default: got }) =>
    serve(api(), (url) =>
      got.post(url, { json: { a: 1 }, searchParams: { b: 2 }, timeout: { request: 10000 } }).json(),
    ),
  undici: ({ request, fetch, Agent }) =>
    serve(api(), async (url) => [
      await (await request(url, { method: "POST", body: "a" })).body.json(),
      await (await fetch(`${url}/b`, { dispatcher: new Agent() })).json(),
    ]),
  superagent: ({ default: superagent }) =>
    serve(api(), async (url) => (await superagent.post(url).query({ a: 1 }).send({ b: 2 })).body),
  "form-data": ({ default: Form }) => {
    const form = new Form();
    form.setBoundary("edge");
    form.append("a", Buffer.from("hello"), "b.txt");
    return serve(api(), async (url) => (await (await called((done) => form.submit(url, done))).toArray()).join(""));
  },
  "https-proxy-agent": async ({ HttpsProxyAgent }) => {
    const [http, net] = [await import("node:http"), await import("node:net")];
    let tunnels = 0;
    return serve(api(), (target, port) => {
      const proxy = http.createServer().on("connect", (_, socket) => {
        tunnels++;
        socket.write("HTTP/1.1 200 OK\r\n\r\n");
        socket.pipe(net.connect(port, "127.0.0.1")).pipe(socket);
      });
      return serve(proxy, async (url) => {
        const response = await heard(http.get(`${target}/a`, { agent: new HttpsProxyAgent(url) }), "response");
        return [(await response.toArray()).join(""), tunnels];
      });
    });
  },
  "tough-cookie": async ({ CookieJar }) => {
    const jar = new CookieJar();
    await jar.setCookie("a=1; Domain=example.co.uk; Secure", "https://www.example.co.uk/");
    return [
      await jar.getCookieString("https://api.example.co.uk/"),
      await jar.getCookieString("http://example.co.uk/"),
    ];
  },
  ws: async ({ WebSocket, WebSocketServer }) => {
    const server = (await import("node:http")).createServer();
    new WebSocketServer({ server, perMessageDeflate: true }).on("connection", (socket) =>
      socket.on("message", (data) => socket.send(`${data}!`)),
    );
    return serve(server, async (_, port) => {
      const client = new WebSocket(`ws://127.0.0.1:${port}`);
      await heard(client, "open");
      client.send("é".repeat(2000));
      const answer = await heard(client, "message");
      client.close(4000);
      return [answer.length, client.extensions, await heard(client, "close")];
    });
  },
  "socket.io": async ({ Server }) => {
    const [{ io }, server] = [await import("socket.io-client"), (await import("node:http")).createServer()];
    const hub = new Server(server);
    hub.on("connection", (socket) => socket.on("add", (a, b, done) => done(a + b)));
    return serve(server, async (url) => {
      const client = io(url, { reconnection: false });
      const [sum] = await Promise.all([client.emitWithAck("add", 2, 3), heard(client.io.engine, "upgrade")]);
      const { name } = client.io.engine.transport;
      client.close();
      await hub.close();
      return [sum, name];
    });
  },
  graphql: ({ graphql, buildSchema }) =>
    graphql({
      schema: buildSchema("type Query { double(n: Int!): Int, bad: Int }"),
      source: "{ double(n: 21) bad }",
      rootValue: { double: ({ n }) => n * 2, bad: "a" },
    }),
  "@apollo/server": async ({ ApolloServer }) => {
    const { startStandaloneServer } = await import("@apollo/server/standalone");
    const server = new ApolloServer({ typeDefs: "type Query { a: Int }", resolvers: { Query: { a: () => 1 } } });
    const { url } = await startStandaloneServer(server, { listen: { host: "127.0.0.1", port: 0 } });
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: '{"query":"{ a }"}' };
    return await ask(url, init).finally(() => server.stop());
  },
  "@grpc/grpc-js": async ({ default: grpc }) => {
    const [write, read] = [(text) => Buffer.from(text), String];
    const echo = {
      path: "/a/b",
      requestSerialize: write,
      requestDeserialize: read,
      responseSerialize: write,
      responseDeserialize: read,
    };
    const server = new grpc.Server();
    server.addService({ echo }, { echo: (call, done) => done(null, `${call.request}!`) });
    const port = await called((done) => server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), done));
    const client = new (grpc.makeGenericClientConstructor({ echo }))(
      `127.0.0.1:${port}`,
      grpc.credentials.createInsecure(),
    );
    const answer = await called((done) => client.echo("a", done));
    client.close();
    server.forceShutdown();
    return answer;
  },
};
