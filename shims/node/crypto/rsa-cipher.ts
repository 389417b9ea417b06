// publicEncrypt, privateDecrypt, privateEncrypt and publicDecrypt

import { nodeError, notSupported } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { findAlgorithm } from "./algorithms.ts";
import { bytesOf, joined, NO_BYTES } from "./arguments.ts";
import { constants } from "./constants.ts";
import { opensslError, USE_A_COMMAND } from "./errors.ts";
import type { AsymmetricKey, RsaKey } from "./keys/material.ts";
import { readPrivateKey, readPublicKey } from "./keys/read.ts";
import { applyPrivate, applyPublic, sizeOf } from "./rsa.ts";
import {
  decryptOaep,
  decryptPkcs1,
  encryptOaep,
  encryptPkcs1,
  type Oaep,
  sealPkcs1,
  unsealPkcs1,
} from "./rsa-padding.ts";

interface Options {
  padding?: number;
  oaepHash?: unknown;
  mgf1Hash?: unknown;
  oaepLabel?: unknown;
  encoding?: unknown;
}

type Step = (key: RsaKey, data: Uint8Array) => Uint8Array;

interface Paddings {
  none: Step;
  pkcs1: Step;
  /** The default, where there is one. */
  oaep?: (key: RsaKey, oaep: Oaep, data: Uint8Array) => Uint8Array;
}

function digestOption(name: unknown, option: string) {
  validateString(name, `key.${option}`);
  const digest = findAlgorithm(name);
  if (!digest || digest.isExtendable) throw nodeError(Error, "ERR_OSSL_EVP_INVALID_DIGEST", "Invalid digest used");
  return digest;
}

function oaepOf({ oaepHash = "sha1", mgf1Hash = oaepHash, oaepLabel = NO_BYTES, encoding }: Options): Oaep {
  return {
    digest: digestOption(oaepHash, "oaepHash"),
    maskDigest: digestOption(mgf1Hash, "mgf1Hash"),
    label: bytesOf(oaepLabel, "key.oaepLabel", encoding),
  };
}

function ofFullSize(step: Step): Step {
  return (key, data) => {
    if (data.length === sizeOf(key)) return step(key, data);
    throw opensslError(data.length > sizeOf(key) ? "data too large for key size" : "data too small for key size");
  };
}

function operation(readKey: (input: unknown) => AsymmetricKey, paddings: Paddings) {
  return (options: Options, input: unknown): Buffer => {
    const oaep = oaepOf(options ?? {});
    const key = readKey(options);
    const data = bytesOf(input, "buffer", options.encoding);
    if (key.kind !== "rsa" || key.pss) throw opensslError("operation not supported for this keytype");
    const padding = options.padding || (paddings.oaep ? constants.RSA_PKCS1_OAEP_PADDING : constants.RSA_PKCS1_PADDING);
    if (padding === constants.RSA_PKCS1_OAEP_PADDING && paddings.oaep) return joined(paddings.oaep(key, oaep, data));
    if (padding === constants.RSA_PKCS1_PADDING) return joined(paddings.pkcs1(key, data));
    if (padding === constants.RSA_NO_PADDING) return joined(paddings.none(key, data));
    if (padding === constants.RSA_X931_PADDING) throw notSupported("RSA_X931_PADDING", USE_A_COMMAND);
    throw opensslError("illegal or unsupported padding mode");
  };
}

export const publicEncrypt = operation(readPublicKey, {
  none: ofFullSize(applyPublic),
  pkcs1: encryptPkcs1,
  oaep: encryptOaep,
});
export const privateDecrypt = operation(readPrivateKey, { none: applyPrivate, pkcs1: decryptPkcs1, oaep: decryptOaep });
export const privateEncrypt = operation(readPrivateKey, { none: ofFullSize(applyPrivate), pkcs1: sealPkcs1 });
export const publicDecrypt = operation(readPublicKey, { none: applyPublic, pkcs1: unsealPkcs1 });
