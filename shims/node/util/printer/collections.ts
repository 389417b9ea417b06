// The shapes of arrays, sets, maps and their iterators.

import { namedKeys, previewEntries } from "../introspection.ts";
import { isMap, isMapIterator, isSet, isSetIterator, isTypedArray, typedArrayKind } from "../types.ts";
import { type Identity, title } from "./identity.ts";
import { arrange } from "./layout.ts";
import type { Printer } from "./printer.ts";
import type { Shape } from "./shapes.ts";
import { counted } from "./text.ts";

const TYPED_ARRAY_SLOTS = ["BYTES_PER_ELEMENT", "length", "byteLength", "byteOffset", "buffer"];
const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype);

const moreItems = (count: number) => `... ${counted(count, "more item")}`;

/** Prints the first `maxArrayLength` of `size` items, and counts the rest. */
function limited(printer: Printer, size: number, show: (index: number) => string, sort = false): string[] {
  const entries: string[] = [];
  const count = Math.min(printer.settings.maxArrayLength, size);
  for (let index = 0; index < count; index++) entries.push(show(index));
  if (sort) entries.sort();
  if (size > entries.length) entries.push(moreItems(size - entries.length));
  return entries;
}

/** Each run of holes becomes one entry. */
function arrayEntries(printer: Printer, array: unknown[], level: number): string[] {
  const entries: string[] = [];
  let indices: Iterator<number, undefined> | undefined;
  let index = 0;
  while (index < array.length && entries.length < printer.settings.maxArrayLength) {
    const descriptor = Object.getOwnPropertyDescriptor(array, index);
    if (descriptor !== undefined) {
      entries.push(printer.slot(array, descriptor, level, 2));
      index++;
      continue;
    }
    indices ??= Object.keys(array)
      .values()
      .filter((key) => `${Number(key) >>> 0}` === key)
      .map(Number);
    let next = index;
    while (next <= index) next = Math.min(indices.next().value ?? array.length, array.length);
    entries.push(printer.style(`<${counted(next - index, "empty item")}>`, "undefined"));
    index = next;
  }
  if (index < array.length) entries.push(moreItems(array.length - index));
  return entries;
}

function pair(printer: Printer, key: unknown, value: unknown, level: number): string {
  return `${printer.nested(key, level)} => ${printer.nested(value, level)}`;
}

function iteratorShape(printer: Printer, iterator: object, kind: string, tag: string): Shape {
  const [items, arePairs] = previewEntries(iterator);
  const ownTag = tag === "" || tag === `${kind} Iterator` ? "" : `[${tag}] `;
  const showPair = (index: number, level: number) => {
    printer.indent += 2;
    const halves = items.slice(index * 2, index * 2 + 2).map((item) => printer.value(item, level));
    const text = arrange(printer, halves, { head: "", open: "[", close: "]" }, level);
    printer.indent -= 2;
    return text;
  };
  return {
    open: `${ownTag}[${kind} ${arePairs ? "Entries" : "Iterator"}] {`,
    items: (level) =>
      arePairs
        ? limited(printer, items.length / 2, (index) => showPair(index, level))
        : limited(printer, items.length, (index) => printer.nested(items[index], level)),
  };
}

export function weakEntries(printer: Printer, collection: object, level: number): string[] {
  if (!printer.settings.showHidden) return [printer.style("<items unknown>", "special")];
  const [items, arePairs] = previewEntries(collection);
  const show = (index: number) =>
    arePairs ? pair(printer, items[index * 2], items[index * 2 + 1], level) : printer.nested(items[index], level);
  // Their order is arbitrary, so they are sorted to make the output repeatable.
  return limited(printer, items.length / (arePairs ? 2 : 1), show, !printer.settings.sorted);
}

export function collectionShape(printer: Printer, value: object, identity: Identity): Shape | undefined {
  const { showHidden } = printer.settings;
  if (Array.isArray(value)) {
    const isPlain = identity.className === "Array" && identity.tag === "";
    return {
      open: isPlain ? "[" : `${title(identity, "Array", `(${value.length})`)} [`,
      list: value,
      keys: namedKeys(value, showHidden),
      items: value.length === 0 ? undefined : (level) => arrayEntries(printer, value, level),
    };
  }
  if (isTypedArray(value)) {
    const length: number = Reflect.get(TYPED_ARRAY, "length", value);
    return {
      open: `${title(identity, typedArrayKind(value) ?? "", `(${length})`)} [`,
      list: value,
      keys: namedKeys(value, showHidden),
      items: length === 0 ? undefined : () => limited(printer, length, (index) => printer.primitive(value[index])),
      slots: showHidden ? TYPED_ARRAY_SLOTS : undefined,
    };
  }
  if (isSet(value) || isMap(value)) {
    const Class = isSet(value) ? Set : Map;
    const size: number = Reflect.get(Class.prototype, "size", value);
    const items = (level: number) => {
      const entries: Iterator<[unknown, unknown]> = Reflect.apply(Class.prototype.entries, value, []);
      return limited(printer, size, () => {
        const [key, item] = entries.next().value ?? [];
        return Class === Set ? printer.nested(item, level) : pair(printer, key, item, level);
      });
    };
    return { open: `${title(identity, Class.name, `(${size})`)} {`, items: size === 0 ? undefined : items };
  }
  if (isMapIterator(value)) return iteratorShape(printer, value, "Map", identity.tag);
  if (isSetIterator(value)) return iteratorShape(printer, value, "Set", identity.tag);
  return undefined;
}
