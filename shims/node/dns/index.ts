import {
  ADDRCONFIG,
  ALL,
  getDefaultResultOrder,
  lookup,
  lookupService,
  setDefaultResultOrder,
  V4MAPPED,
} from "./lookup.ts";
import { errorCodes } from "./names.ts";
import promises, * as promised from "./promises.ts";
import { withCallbacks } from "./resolver.ts";

const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");
Object.defineProperty(lookup, PROMISIFIED, { value: promised.lookup });
Object.defineProperty(lookupService, PROMISIFIED, { value: promised.lookupService });

const dns = {
  lookup,
  lookupService,
  getDefaultResultOrder,
  setDefaultResultOrder,
  ADDRCONFIG,
  ALL,
  V4MAPPED,
  promises,
};

export default Object.assign(dns, errorCodes, withCallbacks as object);
