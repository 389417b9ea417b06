// The `SourceMap` class of `node:module`.
import type { SourceMapPayload, SourceMapping, SourceOrigin } from "node:module";
import { decode, type SourceMapSegment } from "@jridgewell/sourcemap-codec";
import { validateObject } from "../internal/validate.ts";

type Payload = SourceMapPayload & { sections?: { offset: { line: number; column: number }; map: Payload }[] };
type Entry = SourceMapping & { name?: string };

function entriesOf(payload: Payload, lineOffset = 0, columnOffset = 0): Entry[] {
  if (payload.sections)
    return payload.sections.flatMap(({ map, offset }) => entriesOf(map, offset.line, offset.column));
  const entry = ([column, source, originalLine, originalColumn, name]: SourceMapSegment, line: number) =>
    ({
      generatedLine: line + lineOffset,
      generatedColumn: column + (line === 0 ? columnOffset : 0),
      originalSource: source === undefined ? undefined : payload.sources[source],
      originalLine,
      originalColumn,
      name: name === undefined ? undefined : payload.names?.[name],
    }) as Entry;
  return decode(payload.mappings).flatMap((segments, line) => segments.map((segment) => entry(segment, line)));
}

const copyOf = (payload: Payload): Payload => JSON.parse(JSON.stringify(payload));

export class SourceMap {
  readonly #payload: Payload;
  readonly #entries: Entry[];
  readonly #lineLengths?: number[];

  constructor(payload: Payload, { lineLengths }: { lineLengths?: number[] } = {}) {
    validateObject(payload, "payload");
    this.#payload = copyOf(payload);
    this.#entries = entriesOf(payload);
    this.#lineLengths = lineLengths;
  }

  get payload(): Payload {
    return copyOf(this.#payload);
  }

  get lineLengths(): number[] | undefined {
    return this.#lineLengths?.slice();
  }

  /** The last mapping at or before a place. Counts from 0. */
  findEntry(line: number, column: number): Partial<Entry> {
    let [low, high] = [0, this.#entries.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const { generatedLine, generatedColumn } = this.#entries[middle];
      if (generatedLine < line || (generatedLine === line && generatedColumn <= column)) low = middle + 1;
      else high = middle;
    }
    return { ...this.#entries[low - 1] };
  }

  /** Counts from 1. */
  findOrigin(line: number, column: number): Partial<SourceOrigin> {
    const entry = this.findEntry(line - 1, column - 1);
    if (entry.originalSource === undefined) return {};
    const { name, originalSource, originalLine, originalColumn, generatedLine, generatedColumn } = entry as Entry;
    return {
      name,
      fileName: originalSource,
      lineNumber: originalLine + line - generatedLine,
      columnNumber: originalColumn + column - generatedColumn,
    };
  }
}
