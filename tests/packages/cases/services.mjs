// Clients of databases, queues and APIs. Each talks to a loopback server of its own, or needs none.
import { api, called, drain, heard, redisServer, serve, wire } from "../kit.mjs";

export default {
  pg: ({ default: pg }) => {
    const message = (type, body) => `${type}\0\0\0${String.fromCharCode(body.length + 4)}${body}`;
    const column = `\0\x01answer\0${"\0".repeat(9)}\x17\0\x04${"\0".repeat(6)}`;
    const replies = {
      "\0": message("R", "\0\0\0\x05salt"),
      p: message("R", "\0\0\0\0") + message("Z", "I"),
      Q: message("T", column) + message("D", "\0\x01\0\0\0\x0242") + message("C", "SELECT 1\0") + message("Z", "I"),
    };
    const sent = [];
    const server = wire({
      sizeOf: (bytes) => (bytes[0] ? bytes.readInt32BE(1) + 1 : bytes.readInt32BE(0)),
      answer: (bytes) => sent.push(String(bytes)) && (replies[String.fromCharCode(bytes[0])] ?? null),
    });
    return serve(server, async (_, port) => {
      const pool = new pg.Pool({ connectionString: `postgres://a:b@127.0.0.1:${port}/c` });
      const { rows } = await pool.query("select 42 as answer");
      return await Promise.resolve([rows, sent.slice(0, 3)]).finally(() => pool.end());
    });
  },
  "mysql2/promise": ({ default: mysql }) => {
    const packet = (number, body) => Buffer.from(`${String.fromCharCode(body.length, 0, 0, number)}${body}`, "latin1");
    const end = "\xfe\0\0\x02\0";
    const column = "\x03def\0\0\0\x06answer\0\x0c\x3f\0\x0b\0\0\0\x03\0\0\0\0\0";
    const sent = [];
    const server = wire({
      greeting: packet(
        0,
        `\n8.0.0\0\x01\0\0\0abcdefgh\0\x00\x82\x21\x02\0\x08\0\x15${"\0".repeat(10)}ijklmnopqrst\0mysql_native_password\0`,
      ),
      sizeOf: (bytes) => bytes.readUIntLE(0, 3) + 4,
      answer(bytes) {
        if (bytes[3] === 1) return packet(2, "\0\0\0\x02\0\0\0");
        if (bytes[4] !== 3) return null;
        sent.push(String(bytes.subarray(5)));
        return Buffer.concat(["\x01", column, end, "\x0242", end].map((body, index) => packet(index + 1, body)));
      },
    });
    return serve(server, async (_, port) => {
      const connection = await mysql.createConnection({ host: "127.0.0.1", port, user: "a", password: "b" });
      const [rows] = await connection.query("select ? as answer", ["it's"]);
      await connection.end();
      return [rows, sent];
    });
  },
  ioredis: ({ Redis }) =>
    serve(redisServer(), (_, port) => {
      const client = new Redis(port, "127.0.0.1");
      return client
        .pipeline()
        .set("a", "é")
        .get("a")
        .exec()
        .finally(() => client.disconnect());
    }),
  redis: ({ createClient }) =>
    serve(redisServer(), async (_, port) => {
      const client = await createClient({ url: `redis://127.0.0.1:${port}` }).connect();
      return await Promise.all([client.set("a", "é"), client.get("a")]).finally(() => client.destroy());
    }),
  mongodb: ({ MongoClient, BSON }) => {
    const server = wire({
      sizeOf: (bytes) => bytes.readInt32LE(0),
      answer(bytes) {
        // The first message is in the legacy format, whose reply has a longer header.
        const isLegacy = bytes.readInt32LE(12) === 2004;
        const firstBatch = isLegacy ? [] : [BSON.deserialize(bytes.subarray(21)).filter];
        const cursor = { id: BSON.Long.ZERO, ns: "a.b", firstBatch };
        const body = BSON.serialize({ ok: 1, ismaster: true, minWireVersion: 0, maxWireVersion: 25, cursor });
        const header = Buffer.alloc(isLegacy ? 36 : 21);
        header.writeInt32LE(header.length + body.length);
        bytes.copy(header, 8, 4, 8);
        header.writeInt32LE(isLegacy ? 1 : 2013, 12);
        if (isLegacy) header.writeInt32LE(1, 32);
        return Buffer.concat([header, body]);
      },
    });
    return serve(server, async (_, port) => {
      const client = await new MongoClient(`mongodb://127.0.0.1:${port}`).connect();
      const filter = { _id: new BSON.ObjectId("0123456789abcdef01234567"), at: new Date(0) };
      return await client
        .db("a")
        .collection("b")
        .find(filter)
        .toArray()
        .finally(() => client.close());
    });
  },
  mongoose: async ({ default: mongoose }) => {
    const schema = new mongoose.Schema(
      { name: { type: String, trim: true }, age: { type: Number, min: 18 } },
      { autoCreate: false, autoIndex: false },
    );
    const user = new (mongoose.model("User", schema))({ _id: "0123456789abcdef01234567", name: " Ada ", age: "3" });
    return [user, await user.validate().catch((error) => error.message)];
  },
  knex: ({ default: knex }) =>
    knex({ client: "pg" })("users")
      .join("posts", "users.id", "posts.user")
      .whereIn("age", [1, 2])
      .limit(5)
      .toSQL()
      .toNative(),
  sequelize: async ({ Sequelize, DataTypes, Op }) => {
    const database = new Sequelize({ dialect: "postgres" });
    const User = database.define("user", { mail: { type: DataTypes.STRING, validate: { isEmail: true } } });
    const query = database
      .getQueryInterface()
      .queryGenerator.selectQuery("users", { where: { id: { [Op.gt]: 1 } } }, User);
    return [
      query,
      await User.build({ mail: "a" })
        .validate()
        .catch((error) => error.message),
    ];
  },
  typeorm: async ({ DataSource, EntitySchema, MoreThan }) => {
    const User = new EntitySchema({
      name: "user",
      columns: { id: { type: Number, primary: true }, name: { type: String } },
    });
    const source = new DataSource({ type: "postgres", entities: [User] });
    await source.buildMetadatas();
    return source
      .getRepository(User)
      .createQueryBuilder()
      .where({ id: MoreThan(1) })
      .getQueryAndParameters();
  },
  "drizzle-orm": async ({ eq }) => {
    const [{ pgTable, integer, text }, { drizzle }] = [
      await import("drizzle-orm/pg-core"),
      await import("drizzle-orm/pg-proxy"),
    ];
    const users = pgTable("users", { id: integer(), name: text() });
    return await drizzle(async (sql, [id]) => ({ rows: [[id, sql]] }))
      .select()
      .from(users)
      .where(eq(users.id, 7));
  },
  "better-sqlite3": ({ default: Database }) =>
    new Database("a.db")
      .exec("create table a (b); insert into a values (6), (7)")
      .prepare("select sum(b) as c from a where b > ?")
      .get(1),
  kafkajs: ({ default: { Partitioners } }) => {
    const partitionMetadata = [0, 1, 2, 3, 4].map((partitionId) => ({ partitionId, leader: 0 }));
    return ["a", "b", "é"].map((key) =>
      Partitioners.DefaultPartitioner()({ topic: "t", partitionMetadata, message: { key } }),
    );
  },
  amqplib: ({ default: amqp }) => {
    const frame = (channel, body) =>
      Buffer.from(`\x01\0${String.fromCharCode(channel, 0, 0, 0, body.length)}${body}\xce`, "latin1");
    // These answer start-ok, open, channel.open, queue.declare and close.
    const replies = {
      10.11: frame(0, "\0\n\0\x1e\0\0\0\x02\0\0\0\0"),
      "10.40": frame(0, "\0\n\0\x29\0"),
      "20.10": frame(1, "\0\x14\0\x0b\0\0\0\0"),
      "50.10": frame(1, "\0\x32\0\x0b\x04jobs\0\0\0\x03\0\0\0\0"),
      "10.50": frame(0, "\0\n\0\x33"),
    };
    const start = frame(0, "\0\n\0\n\0\t\0\0\0\0\0\0\0\x05PLAIN\0\0\0\x05en_US");
    const server = wire({
      sizeOf: (bytes) => (bytes[0] === 65 ? 8 : bytes.readInt32BE(3) + 8),
      answer: (bytes) => (bytes[0] === 65 ? start : (replies[`${bytes[8]}.${bytes[10]}`] ?? "")),
    });
    return serve(server, async (_, port) => {
      const connection = await amqp.connect(`amqp://127.0.0.1:${port}`);
      return await (await connection.createChannel()).assertQueue("jobs").finally(() => connection.close());
    });
  },
  "@elastic/elasticsearch": ({ Client }) =>
    serve(api(undefined, { "x-elastic-product": "Elasticsearch" }), (node) => {
      const client = new Client({ node });
      return client.search({ index: "a", query: { match: { b: "c" } } }).finally(() => client.close());
    }),
  "@aws-sdk/client-s3": ({ S3 }) => {
    const seen = [];
    const handler = api(({ method, url, headers, body }) =>
      seen.push([method, url, headers["x-amz-checksum-crc32"], body]),
    );
    return serve(handler, async (endpoint) => {
      const s3 = new S3({
        endpoint,
        region: "us-east-1",
        forcePathStyle: true,
        credentials: { accessKeyId: "a", secretAccessKey: "b" },
      });
      await s3.putObject({ Bucket: "bucket", Key: "é.txt", Body: "hello" });
      return [await (await s3.getObject({ Bucket: "bucket", Key: "é.txt" })).Body.transformToString(), seen];
    });
  },
  "@aws-sdk/client-dynamodb": ({ DynamoDB }) =>
    serve(
      api(({ body }) => ({ Item: JSON.parse(body).Key })),
      async (endpoint) => {
        const client = new DynamoDB({
          endpoint,
          region: "us-east-1",
          credentials: { accessKeyId: "a", secretAccessKey: "b" },
        });
        return (await client.getItem({ TableName: "users", Key: { id: { B: Uint8Array.of(1, 2) } } })).Item;
      },
    ),
  "@google-cloud/storage": async ({ Storage }) => {
    const { privateKey } = (await import("node:crypto")).generateKeyPairSync("rsa", { modulusLength: 2048 });
    const credentials = {
      client_email: "a@example.com",
      private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
    };
    const file = new Storage({ projectId: "a", credentials }).bucket("bucket").file("é.txt");
    const url = new URL(await file.getSignedUrl({ action: "read", expires: "2100-01-01" }));
    return [url.pathname, url.searchParams.get("Expires"), url.searchParams.get("Signature").length];
  },
  "@azure/storage-blob": ({ BlobServiceClient, StorageSharedKeyCredential }) =>
    serve(api(undefined, { etag: "a", "content-length": 47 }), async (url) => {
      const service = new BlobServiceClient(`${url}/me`, new StorageSharedKeyCredential("me", "a2V5"));
      const blob = service.getContainerClient("box").getBlobClient("a.txt");
      const signed = new URL(await blob.generateSasUrl({ permissions: "r", expiresOn: new Date("2100-01-01") }));
      return [signed.search, String(await drain((await blob.download()).readableStreamBody))];
    }),
  openai: ({ default: OpenAI }) =>
    serve(
      (_, response) =>
        response.end(
          `${["Hel", "lo"].map((content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`).join("")}data: [DONE]\n\n`,
        ),
      async (baseURL) =>
        Array.fromAsync(
          await new OpenAI({ baseURL, apiKey: "a" }).chat.completions.create({
            model: "b",
            messages: [],
            stream: true,
          }),
        ),
    ),
  "@anthropic-ai/sdk": ({ default: Anthropic }) =>
    serve(api(), (baseURL) =>
      new Anthropic({ baseURL, apiKey: "a" }).messages.create({
        model: "b",
        max_tokens: 5,
        messages: [{ role: "user", content: "é" }],
      }),
    ),
  "@modelcontextprotocol/sdk/server/mcp.js": async ({ McpServer }) => {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const { InMemoryTransport } = await import("@modelcontextprotocol/sdk/inMemory.js");
    const { z } = await import("zod");
    const [server, client] = [McpServer, Client].map((Side) => new Side({ name: "a", version: "1" }));
    server.registerTool("double", { inputSchema: { n: z.number() } }, ({ n }) => ({
      content: [{ type: "text", text: `${n * 2}` }],
    }));
    const [near, far] = InMemoryTransport.createLinkedPair();
    await Promise.all([server.connect(far), client.connect(near)]);
    return [await client.listTools(), await client.callTool({ name: "double", arguments: { n: 21 } })];
  },
  stripe: ({ default: Stripe }) =>
    serve(api(), async (_, port) => {
      const stripe = new Stripe("sk_test_a", { host: "127.0.0.1", port, protocol: "http" });
      return [
        await stripe.customers.create({ metadata: { a: "é" } }),
        stripe.webhooks.generateTestHeaderString({ payload: "{}", secret: "b", timestamp: 1 }),
      ];
    }),
  "@octokit/rest": ({ Octokit }) =>
    serve(
      api(),
      async (baseUrl) =>
        (await new Octokit({ baseUrl, auth: "a" }).issues.create({ owner: "b", repo: "c", title: "d" })).data,
    ),
  "@slack/web-api": ({ WebClient }) =>
    serve(
      api(({ url, body }) => ({ ok: true, url, body })),
      (slackApiUrl) => new WebClient("a", { slackApiUrl }).chat.postMessage({ channel: "b", text: "é" }),
    ),
  "@supabase/supabase-js": ({ createClient }) =>
    serve(
      api(),
      async (url) => (await createClient(url, "a").from("users").select("id, name").gt("id", 1).limit(2)).data,
    ),
  nodemailer: ({ default: nodemailer }) => {
    let message;
    const server = wire({
      greeting: "220 ready\r\n",
      sizeOf: (bytes) => (message === "" ? bytes.includes("\r\n.\r\n") : bytes.includes("\r\n")) && bytes.length,
      answer(bytes) {
        if (message === "") message = String(bytes);
        if (String(bytes) !== "DATA\r\n") return "250 fine\r\n";
        message = "";
        return "354 go on\r\n";
      },
    });
    return serve(server, async (_, port) => {
      const mail = {
        from: "a@example.com",
        to: "b@example.com",
        subject: "Café",
        text: "é",
        messageId: "<c@d>",
        date: new Date(0),
      };
      return [(await nodemailer.createTransport({ host: "127.0.0.1", port }).sendMail(mail)).accepted, message];
    });
  },
  ssh2: async ({ default: { Client, Server, utils } }) => {
    const server = new Server({ hostKeys: [utils.generateKeyPairSync("ecdsa", { bits: 256 }).private] }, (peer) => {
      peer.on("authentication", (attempt) => (attempt.password === "b" ? attempt.accept() : attempt.reject()));
      peer.on("session", (open) => open().on("exec", (accept, _, { command }) => accept().end(`ran ${command}`)));
    });
    return serve(server, async (_, port) => {
      const client = new Client().connect({ host: "127.0.0.1", port, username: "a", password: "b" });
      await heard(client, "ready");
      return String(await drain(await called((done) => client.exec("date", done))).finally(() => client.end()));
    });
  },
};
