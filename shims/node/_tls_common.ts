import tls from "./tls/index.ts";

const { SecureContext, createSecureContext } = tls;

export default { SecureContext, createSecureContext };
