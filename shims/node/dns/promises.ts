import type { LookupOptions } from "node:dns";
import { missingArguments } from "../net/errors.ts";
import { getDefaultResultOrder, setDefaultResultOrder, startLookup, startLookupService } from "./lookup.ts";
import { errorCodes } from "./names.ts";
import { promised, withPromises } from "./resolver.ts";

export function lookup(hostname: string, options?: LookupOptions | number): Promise<unknown> {
  return promised((done) => startLookup(hostname, options, done));
}

export function lookupService(...args: [address: string, port: number]): Promise<unknown> {
  if (args.length !== 2) throw missingArguments('"address" and "port" arguments');
  return promised((done) => startLookupService(...args, done));
}

export default { lookup, lookupService, getDefaultResultOrder, setDefaultResultOrder, ...errorCodes, ...withPromises };
