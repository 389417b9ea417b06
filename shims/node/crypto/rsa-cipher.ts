// publicEncrypt, privateDecrypt, privateEncrypt and publicDecrypt

import { nodeError } from "../../internal/errors.ts";
import { validateString } from "../../internal/validate.ts";
import { findAlgorithm } from "./algorithms.ts";
import { bytesOf, joined, NO_BYTES } from "./arguments.ts";
import { constants } from "./constants.ts";
import { opensslError } from "./errors.ts";
import { readPrivateKey, readPublicKey } from "./keys/read.ts";
import { applyRsa, type Operation, oaep } from "./rsa.ts";

interface Options {
  padding?: number;
  oaepHash?: unknown;
  mgf1Hash?: unknown;
  oaepLabel?: unknown;
  encoding?: unknown;
}

function digestOption(name: unknown, option: string) {
  validateString(name, `key.${option}`);
  const digest = findAlgorithm(name);
  if (!digest || digest.isExtendable) throw nodeError(Error, "ERR_OSSL_EVP_INVALID_DIGEST", "Invalid digest used");
  return digest;
}

function operation(name: Operation, usualPadding: number) {
  return (options: Options, input: unknown): Buffer => {
    const { oaepHash = "sha1", mgf1Hash = oaepHash, oaepLabel = NO_BYTES, encoding } = options ?? {};
    const digests = [digestOption(oaepHash, "oaepHash"), digestOption(mgf1Hash, "mgf1Hash")] as const;
    const label = bytesOf(oaepLabel, "key.oaepLabel", encoding);
    const key = name.startsWith("private") ? readPrivateKey(options) : readPublicKey(options);
    const data = bytesOf(input, "buffer", encoding);
    if (key.kind !== "rsa" || key.pss) throw opensslError("operation not supported for this keytype");
    const padding = options.padding || usualPadding;
    const isOaep = padding === constants.RSA_PKCS1_OAEP_PADDING;
    return joined(applyRsa(key, name, isOaep ? oaep(...digests, label) : { padding }, data));
  };
}

export const publicEncrypt = operation("publicEncrypt", constants.RSA_PKCS1_OAEP_PADDING);
export const privateDecrypt = operation("privateDecrypt", constants.RSA_PKCS1_OAEP_PADDING);
export const privateEncrypt = operation("privateEncrypt", constants.RSA_PKCS1_PADDING);
export const publicDecrypt = operation("publicDecrypt", constants.RSA_PKCS1_PADDING);
