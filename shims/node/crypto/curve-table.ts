// The elliptic curves, under the names and numbers that OpenSSL gives them.

import { nodeError, notSupported } from "../../internal/errors.ts";
import { USE_A_COMMAND } from "./errors.ts";

export interface Curve {
  name: string;
  nid: number;
  jwkName: string;
  /** The bytes in a coordinate or a secret. */
  size: number;
}

export const CURVES: Curve[] = [
  { name: "prime256v1", nid: 415, jwkName: "P-256", size: 32 },
  { name: "secp256k1", nid: 714, jwkName: "secp256k1", size: 32 },
  { name: "secp384r1", nid: 715, jwkName: "P-384", size: 48 },
  { name: "secp521r1", nid: 716, jwkName: "P-521", size: 66 },
];

export const absentCurve = (name: string) =>
  notSupported(`The curve ${name}`, `use one of crypto.getCurves(), or ${USE_A_COMMAND}`);

export function curveNamed(name: string): Curve {
  const curve = CURVES.find((curve) => curve.name === name || curve.jwkName === name);
  if (curve) return curve;
  if (/^(sec[pt]\d{3}[kr][12]|prime\d{3}v|brainpoolP|c2[pt]nb|wap-|SM2|[PKB]-\d{3})/.test(name))
    throw absentCurve(name);
  throw nodeError(TypeError, "ERR_CRYPTO_INVALID_CURVE", "Invalid EC curve name");
}
