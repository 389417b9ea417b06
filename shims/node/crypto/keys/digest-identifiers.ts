// How DER names a digest, and the parameters of RSA-PSS (RFC 4055), which are mostly digests.

import { notSupported } from "../../../internal/errors.ts";
import type { Algorithm } from "../algorithms.ts";
import { digestNamed } from "../arguments.ts";
import { opensslError, USE_A_COMMAND } from "../errors.ts";
import * as der from "./der.ts";

export interface PssParameters {
  digest: Algorithm;
  maskDigest: Algorithm;
  saltLength: number;
}

const MGF1 = "1.2.840.113549.1.1.8";
const DEFAULT_SALT_LENGTH = 20;
const NIST_DIGESTS = ["256", "384", "512", "224", "512-224", "512-256", "3-224", "3-256", "3-384", "3-512"];
const OIDS: Record<string, string | undefined> = {
  md5: "1.2.840.113549.2.5",
  sha1: "1.3.14.3.2.26",
  ripemd160: "1.3.36.3.2.1",
  ...Object.fromEntries(NIST_DIGESTS.map((name, index) => [`sha${name}`, `2.16.840.1.101.3.4.2.${index + 1}`])),
};

export function writeDigest({ name }: Algorithm): Uint8Array {
  const oid = OIDS[name];
  if (oid === undefined) throw opensslError("invalid digest");
  return der.sequence(der.oid(oid), der.NULL);
}

function readDigest(holder: der.Reader | undefined): Algorithm {
  const oid = holder ? holder.sequence().oid() : OIDS.sha1;
  const name = Object.keys(OIDS).find((name) => OIDS[name] === oid);
  if (name === undefined) throw notSupported(`The digest ${oid}`, USE_A_COMMAND);
  return digestNamed(name, "digest");
}

export function readPssParameters(members: der.Reader): PssParameters {
  const digest = readDigest(members.explicit(0));
  const mask = members.explicit(1)?.sequence();
  if (mask && mask.oid() !== MGF1) throw new der.Malformed();
  const saltLength = Number(members.explicit(2)?.integer() ?? DEFAULT_SALT_LENGTH);
  return { digest, maskDigest: readDigest(mask), saltLength };
}

/** DER leaves out a member that has its default value. */
export function writePssParameters({ digest, maskDigest, saltLength }: PssParameters): Uint8Array {
  const members = [
    digest.name !== "sha1" && writeDigest(digest),
    maskDigest.name !== "sha1" && der.sequence(der.oid(MGF1), writeDigest(maskDigest)),
    saltLength !== DEFAULT_SALT_LENGTH && der.integer(BigInt(saltLength)),
  ];
  return der.sequence(...members.flatMap((member, number) => (member ? [der.explicit(number, member)] : [])));
}
