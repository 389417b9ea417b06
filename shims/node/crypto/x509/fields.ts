// Reads a certificate (RFC 5280). Throws `Malformed`.

import { decode } from "../../buffer/encodings.ts";
import * as der from "../keys/der.ts";
import { type GeneralName, readGeneralName, readName } from "./names.ts";

const EXTENSIONS = {
  keyId: "2.5.29.14",
  keyUsage: "2.5.29.15",
  altNames: "2.5.29.17",
  constraints: "2.5.29.19",
  nameConstraints: "2.5.29.30",
  issuerKeyId: "2.5.29.35",
  purposes: "2.5.29.37",
  access: "1.3.6.1.5.5.7.1.1",
};
const ACCESS_METHODS: Record<string, string | undefined> = {
  "1.3.6.1.5.5.7.48.1": "OCSP",
  "1.3.6.1.5.5.7.48.2": "CA Issuers",
};
const SIGNS_CERTIFICATES = 0x04;

function readTime(holder: der.Reader): Date {
  const { tag, content } = holder.next();
  const text = decode(content, "latin1");
  const century = tag !== der.Tag.shortTime ? "" : text < "50" ? "20" : "19";
  return new Date(`${century}${text}`.replace(/^(....)(..)(..)(..)(..)(..)/, "$1-$2-$3T$4:$5:$6"));
}

function readExtensions(list: der.Reader | undefined) {
  const entries = list?.all(() => {
    const extension = list.sequence();
    const oid = extension.oid();
    if (extension.isAt(der.Tag.boolean)) extension.next();
    return [oid, new der.Reader(extension.octets())] as const;
  });
  const values = new Map(entries);
  function listIn<T>(oid: string, read: (members: der.Reader) => T): T[] | undefined {
    const members = values.get(oid)?.sequence();
    return members?.all(() => read(members));
  }
  const constraints = values.get(EXTENSIONS.constraints)?.sequence();
  const issuerKey = values.get(EXTENSIONS.issuerKeyId)?.sequence();
  const usage = values.get(EXTENSIONS.keyUsage)?.bits()[0] ?? SIGNS_CERTIFICATES;
  return {
    maySign: (usage & SIGNS_CERTIFICATES) !== 0,
    isAuthority: Boolean(constraints?.isAt(der.Tag.boolean) && constraints.next().content[0]),
    constrainsNames: values.has(EXTENSIONS.nameConstraints),
    keyId: values.get(EXTENSIONS.keyId)?.octets(),
    issuerKeyId: issuerKey?.isAt(der.Tag.implicit) ? issuerKey.next().content : undefined,
    altNames: listIn(EXTENSIONS.altNames, readGeneralName),
    purposes: listIn(EXTENSIONS.purposes, (members) => members.oid()),
    access: listIn(EXTENSIONS.access, (members): GeneralName => {
      const entry = members.sequence();
      const method = entry.oid();
      const [type, value] = readGeneralName(entry);
      return [`${ACCESS_METHODS[method] ?? method} - ${type}`, value];
    }),
  };
}

export function readFields(bytes: Uint8Array) {
  const raw = new der.Reader(bytes).next().whole;
  const outer = new der.Reader(raw).sequence();
  const signed = outer.next().whole;
  const members = new der.Reader(signed).sequence();
  const isVersion1 = !members.explicit(0)?.integer();
  const serial = members.integer();
  const algorithm = members.sequence();
  const issuer = readName(members.sequence());
  const validity = members.sequence();
  const subject = readName(members.sequence());
  const keyInfo = members.next().whole;
  // The unique identifiers of version 2.
  for (const number of [1, 2]) if (members.isAt(der.Tag.implicit + number)) members.next();
  outer.sequence();
  return {
    raw,
    signed,
    isVersion1,
    serial,
    issuer,
    subject,
    keyInfo,
    from: readTime(validity),
    to: readTime(validity),
    algorithm: algorithm.oid(),
    parameters: algorithm.isAt(der.Tag.sequence) ? algorithm.next().content : undefined,
    signature: outer.bits(),
    ...readExtensions(members.explicit(3)?.sequence()),
  };
}

export type Fields = ReturnType<typeof readFields>;
