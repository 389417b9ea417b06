// Parsers, validators, templates, documents and images.
import { drain, plant } from "../kit.mjs";

export default {
  yaml: ({ parse, stringify }) => stringify(parse("a: &x [1, two]\nb: *x\nc: |\n  text\n")),
  "js-yaml": ({ load, dump }) => dump(load("a: [1, two]\nb: { c: null }\nd: 0x10")),
  json5: ({ default: JSON5 }) => JSON5.stringify(JSON5.parse("{ a: 0x10, /* note */ b: ['c',], }")),
  ini: ({ default: ini }) => ini.parse("a = 1\n[b.c]\nd[] = x\nd[] = y"),
  dotenv: ({ default: dotenv }) => {
    plant({ "settings.env": 'GREETING="a\\nb" # note' });
    return [dotenv.config({ path: "settings.env", quiet: true }).parsed, process.env.GREETING];
  },
  xml2js: async ({ default: xml }) =>
    new xml.Builder().buildObject(await xml.parseStringPromise('<a b="1"><c>x &amp; y</c></a>')),
  "fast-xml-parser": ({ XMLParser }) =>
    new XMLParser({ ignoreAttributes: false }).parse('<a b="1"><c>2</c><c>x</c></a>'),
  "csv-parse": ({ parse }) => parse('a,b\n1,"x, ""y"""\n', { columns: true, cast: true }).toArray(),
  papaparse: ({ default: Papa }) => Papa.parse('a;b\n1;"x;y"', { header: true, dynamicTyping: true }).data,
  zod: ({ z }) => z.object({ mail: z.email(), age: z.number().min(18) }).safeParse({ mail: "a", age: 3 }).error.issues,
  joi: ({ default: Joi }) =>
    Joi.object({ mail: Joi.string().email(), age: Joi.number().min(18) }).validate(
      { mail: "a@é", age: "3" },
      { abortEarly: false },
    ).error.details,
  yup: (yup) => yup.object({ age: yup.number().required(), role: yup.string().default("user") }).validate({ age: "3" }),
  ajv: ({ default: Ajv }) => {
    const validate = new Ajv({ allErrors: true }).compile({
      type: "object",
      properties: { a: { type: "integer" } },
      required: ["b"],
    });
    return [validate({ a: 1.5 }), validate.errors];
  },
  validator: ({ default: is }) => [
    is.isEmail("a@example.com"),
    is.isIBAN("DE00"),
    is.normalizeEmail("A.B+c@gmail.com"),
  ],
  "class-validator": ({ IsEmail, validate }) => {
    class User {
      mail = "nobody";
    }
    IsEmail()(User.prototype, "mail");
    return validate(new User());
  },
  qs: ({ default: qs }) => [qs.parse("a[b][]=1&a[b][]=%C3%A9"), qs.stringify({ a: { b: [1, "é"] } })],
  "iconv-lite": ({ default: iconv }) => [
    iconv.encode("日本語", "shift_jis").toString("hex"),
    iconv.decode(Buffer.from([0xcf, 0xf0]), "win1251"),
  ],
  protobufjs: ({ default: protobuf }) => {
    const User = protobuf
      .parse('syntax = "proto3"; message User { string name = 1; int64 id = 2; }')
      .root.lookupType("User");
    const bytes = User.encode({ name: "é", id: 2 ** 40 }).finish();
    return [bytes.toString("hex"), User.decode(bytes)];
  },
  msgpackr: ({ pack, unpack }) => {
    const bytes = pack({ a: [1, "é".repeat(40)], b: new Date(0) });
    return [bytes.toString("hex"), unpack(bytes)];
  },
  "mime-types": ({ default: mime }) => [mime.contentType("a.json"), mime.extension("image/png")],
  "file-type": ({ fileTypeFromFile }) => {
    plant({ unknown: "%PDF-1.7\n" });
    return fileTypeFromFile("unknown");
  },
  cheerio: ({ load }) => load("<ul><li>a<li class=b>b &amp; c</ul>")("li.b").addClass("d").parent().html(),
  jsdom: ({ JSDOM }) => {
    const html = "<p>a</p><script>document.querySelector('p').append(location.host)</script>";
    const { window } = new JSDOM(html, { runScripts: "dangerously", url: "https://example.com/" });
    const paragraph = window.document.querySelector("p");
    return [paragraph.outerHTML, window.getComputedStyle(paragraph).display];
  },
  marked: ({ marked }) => marked.parse("# A\n\n- *b* [c](/d)\n\n| e |\n|---|\n| f |"),
  "markdown-it": ({ default: markdown }) =>
    markdown({ linkify: true, typographer: true }).render('"a" -- https://example.com'),
  handlebars: ({ default: Handlebars }) =>
    Handlebars.compile("{{#each a}}{{@index}}={{this}} {{/each}}")({ a: ["<", "b"] }),
  ejs: ({ default: ejs }) => {
    plant({ "page.ejs": "<%- include('item', { b: a }) %>!", "item.ejs": "<i><%= b %></i>" });
    return ejs.renderFile("page.ejs", { a: "<" });
  },
  pug: ({ default: pug }) => pug.render("ul\n  each a in list\n    li.item= a", { list: ["<", 2] }),
  "sanitize-html": ({ default: sanitize }) => sanitize('<a href="/a" onclick="b()">c</a><script>d()</script>'),
  "react-dom/server": async ({ renderToPipeableStream }) => {
    const [{ createElement }, { PassThrough }] = [await import("react"), await import("node:stream")];
    const page = createElement(({ name }) => createElement("h1", { className: "a" }, name), { name: "<b>" });
    return String(await drain(renderToPipeableStream(page).pipe(new PassThrough())));
  },
  exceljs: async ({ default: { Workbook } }) => {
    const book = new Workbook();
    book.addWorksheet("a").addRows([
      ["é", 1],
      [new Date(0), { formula: "B1*2", result: 2 }],
    ]);
    await book.xlsx.writeFile("a.xlsx");
    return (await new Workbook().xlsx.readFile("a.xlsx")).getWorksheet("a").getSheetValues();
  },
  pdfkit: async ({ default: Document }) => {
    const { inflateSync } = await import("node:zlib");
    const document = new Document();
    document.text("Hello, world").end();
    const bytes = await drain(document);
    return String(inflateSync(bytes.subarray(bytes.indexOf("stream\n") + 7, bytes.indexOf("\nendstream"))));
  },
  "pdf-lib": async ({ PDFDocument }) => {
    const document = await PDFDocument.create();
    document.setTitle("Café");
    document.addPage([200, 100]).drawText("Hello");
    const copy = await PDFDocument.load(await document.save());
    return [copy.getTitle(), copy.getPage(0).getSize()];
  },
  qrcode: async ({ default: qr }) => [
    await qr.toString("hi", { type: "svg" }),
    (await qr.toBuffer("hi")).toString("hex", 0, 33),
  ],
  sharp: async ({ default: sharp }) => {
    const png = await sharp({ create: { width: 8, height: 4, channels: 3, background: "red" } })
      .png()
      .toBuffer();
    return [...(await sharp(png).resize(2).raw().toBuffer())];
  },
};
