// As much of the isolate's event loop as the worker's events need.
import { Socket } from "node:net";
import { setImmediate } from "node:timers";
import { DOORBELL } from "../../lane.ts";

let doorbell: Socket | undefined;
let holds = 0;

export function completeLater(callback: () => void): void {
  setImmediate(callback);
}

export function watch(_channel: unknown, _direction: "read", callback: () => void): void {
  doorbell ??= new Socket({ fd: DOORBELL, writable: false }).on("error", () => {}).unref();
  doorbell.once("data", callback);
}

export function hold(): () => void {
  if (holds++ === 0) doorbell?.ref();
  return () => {
    if (--holds === 0) doorbell?.unref();
  };
}
