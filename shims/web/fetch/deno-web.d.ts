// What fetch needs of deno_web beyond the standard classes.

declare module "ext:deno_web/01_mimesniff.js" {
  export interface MimeType {
    type: string;
    subtype: string;
    parameters: Map<string, string>;
  }
  export function essence(type: MimeType): string;
  export function extractMimeType(headerValues: string[]): MimeType | null;
  export function parseMimeType(text: string): MimeType | null;
  export function serializeMimeType(type: MimeType): string;
}
declare module "ext:deno_web/06_streams.js" {
  export function isReadableStreamDisturbed(stream: globalThis.ReadableStream): boolean;
}
declare module "ext:deno_web/09_file.js" {
  export function blobFromObjectUrl(url: string): globalThis.Blob | null;
}
