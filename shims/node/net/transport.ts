import type { AddressInfo } from "node:net";

export type Done = (error?: Error | null) => void;

export interface Receiver {
  /** `null` at the end of the stream. */
  data(bytes: Uint8Array | null): void;
  fail(error: Error): void;
  /** Part of a long write has gone out. */
  progress(): void;
}

/** What carries a socket's bytes: its `_handle`. */
export interface Transport {
  receiver?: Receiver;
  readonly local?: AddressInfo;
  readonly remote?: AddressInfo;
  readStart(): void;
  readStop(): void;
  /** One at a time. `done` may be called at once. */
  write(bytes: Uint8Array, done: Done): void;
  shutdown(done: Done): void;
  close(error?: Error | null): void;
  /** Makes `close` send a reset. Only TCP has it. */
  resetOnClose?: () => void;
  setNoDelay?(enable: boolean): void;
  setKeepAlive?(enable: boolean, delaySeconds: number): void;
  setTypeOfService?(value: number): void;
  ref(): void;
  unref(): void;
}
