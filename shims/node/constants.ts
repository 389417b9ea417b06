import { constants as cryptoConstants } from "./crypto/constants.ts";
import fsConstants from "./fs/constants.ts";
import os from "./os.ts";

const { dlopen, errno, priority, signals } = os.constants;

export default Object.freeze({ ...dlopen, ...errno, ...priority, ...signals, ...fsConstants, ...cryptoConstants });
