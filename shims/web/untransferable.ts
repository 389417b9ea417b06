import { bindOps, core } from "../internal/core.ts";
import { DOMException } from "./standard.ts";

const ops = bindOps<{ op_forbid_transfer(buffer: ArrayBuffer): boolean }>();
const marked = new WeakSet<object>();

/** Gives `false` before the run has started, since a snapshot would lose the mark. */
export function markAsUntransferable(object: unknown): boolean {
  if (Object(object) !== object) return false;
  if (core.isArrayBuffer(object) && !ops.op_forbid_transfer(object as ArrayBuffer)) return false;
  marked.add(object as object);
  return true;
}

export const isMarkedAsUntransferable = (object: unknown): boolean => marked.has(object as object);

/** `transfer` is a list, or options that hold one. */
export function checkTransfer(transfer: unknown): void {
  const list = Array.isArray(transfer) ? transfer : Object(transfer).transfer;
  if (Array.isArray(list) && list.some(isMarkedAsUntransferable)) {
    throw new DOMException("Cannot transfer object of unsupported type.", "DataCloneError");
  }
}
