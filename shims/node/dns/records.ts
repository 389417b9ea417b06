// Reads a name server's answer (RFC 1035).
import { Buffer } from "../buffer/index.ts";
import { formatIPv6 } from "../net/ip.ts";

export const TYPES = {
  A: 1,
  NS: 2,
  CNAME: 5,
  SOA: 6,
  PTR: 12,
  MX: 15,
  TXT: 16,
  AAAA: 28,
  SRV: 33,
  NAPTR: 35,
  TLSA: 52,
  ANY: 255,
  CAA: 257,
};
export type RecordType = keyof typeof TYPES;

export interface DnsRecord {
  type: RecordType;
  ttl: number;
  value: string | string[] | object;
}

const HEADER_BYTES = 12;
const STATUS_CODES = [undefined, "EFORMERR", "ESERVFAIL", "ENOTFOUND", "ENOTIMP", "EREFUSED"];

/** Throws a RangeError where the message ends too soon. */
class Reader {
  constructor(
    private readonly message: Buffer,
    private at: number,
    private readonly end = message.length,
  ) {}

  get isDone(): boolean {
    return this.at === this.end;
  }

  bytes(count = this.end - this.at): Buffer {
    if (this.at + count > this.end) throw new RangeError("the message is cut short");
    this.at += count;
    return this.message.subarray(this.at - count, this.at);
  }

  part(count: number): Reader {
    this.bytes(count);
    return new Reader(this.message, this.at - count, this.at);
  }

  number(size: number): number {
    return this.bytes(size).readUIntBE(0, size);
  }

  text(): string {
    return this.bytes(this.number(1)).toString("latin1");
  }

  name(): string {
    const [start, labels] = [this.at, [] as string[]];
    for (let length = this.number(1); length > 0; length = this.number(1)) {
      if (length >= 0xc0) {
        // What a pointer leads to must end before this name began, which rules out a loop.
        labels.push(new Reader(this.message, ((length & 0x3f) << 8) | this.number(1), start).name());
        break;
      }
      labels.push(this.bytes(length).toString("latin1"));
    }
    return labels.filter(Boolean).join(".");
  }
}

const READERS: Record<Exclude<RecordType, "ANY">, (data: Reader) => DnsRecord["value"]> = {
  A: (data) => data.bytes(4).join("."),
  AAAA: (data) => formatIPv6(BigInt(`0x${data.bytes(16).toString("hex")}`)),
  NS: (data) => data.name(),
  CNAME: (data) => data.name(),
  PTR: (data) => data.name(),
  MX(data) {
    const priority = data.number(2);
    return { exchange: data.name(), priority, type: "MX" };
  },
  TXT(data) {
    const entries = [];
    while (!data.isDone) entries.push(data.text());
    return entries;
  },
  SRV(data) {
    const [priority, weight, port] = [data.number(2), data.number(2), data.number(2)];
    return { name: data.name(), port, priority, weight, type: "SRV" };
  },
  NAPTR(data) {
    const [order, preference] = [data.number(2), data.number(2)];
    return {
      flags: data.text(),
      service: data.text(),
      regexp: data.text(),
      replacement: data.name(),
      order,
      preference,
    };
  },
  SOA: (data) => ({
    nsname: data.name(),
    hostmaster: data.name(),
    serial: data.number(4),
    refresh: data.number(4),
    retry: data.number(4),
    expire: data.number(4),
    minttl: data.number(4),
  }),
  TLSA: (data) => ({
    certUsage: data.number(1),
    selector: data.number(1),
    match: data.number(1),
    data: new Uint8Array(data.bytes()).buffer,
  }),
  CAA: (data) => ({ critical: data.number(1), [data.text()]: data.bytes().toString("latin1"), type: "CAA" }),
};

function readRecords(reader: Reader): DnsRecord[] | string {
  const header = reader.bytes(HEADER_BYTES);
  if (header[3] & 15) return STATUS_CODES[header[3] & 15] ?? "EBADRESP";
  for (let question = header.readUInt16BE(4); question > 0; question--) {
    reader.name();
    reader.bytes(4);
  }
  const records: DnsRecord[] = [];
  for (let answer = header.readUInt16BE(6); answer > 0; answer--) {
    reader.name();
    const [number, , ttl] = [reader.number(2), reader.number(2), reader.number(4)];
    const data = reader.part(reader.number(2));
    const type = (Object.keys(READERS) as (keyof typeof READERS)[]).find((name) => TYPES[name] === number);
    if (type) records.push({ type, ttl, value: READERS[type](data) });
  }
  return records;
}

/** The records of the wanted type, of which there is at least one, or Node's code for the failure. */
export function parseAnswer(message: number[], wanted: RecordType): DnsRecord[] | string {
  try {
    const records = readRecords(new Reader(Buffer.from(message), 0));
    if (typeof records === "string") return records;
    const matching = records.filter(({ type }) => wanted === "ANY" || type === wanted);
    return matching.length > 0 ? matching : "ENODATA";
  } catch {
    return "EBADRESP";
  }
}
