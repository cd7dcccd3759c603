// What the groups of web globals share: the way to Go (isolate/guest/web) and to each other.

type Group = Record<string, unknown>;

interface Native {
  /** Gives the time for "now". For "icu", installs modernc.org/quickjs/intl. */
  door(request: "now" | "icu"): unknown;
  load(group: string): Group;
  convert(operation: string, input: string | ArrayBufferLike, start?: number, end?: number): unknown;
  /** A group sets this as its last act. */
  exports: Group;
}

declare const native: Native;

export function provide(exports: Group): void {
  native.exports = exports;
}

export function ask(request: "now" | "icu"): unknown {
  return native.door(request);
}

export function domException(message: string, name: string): Error {
  const DOMException = native.load("events")["DOMException"] as new (message: string, name: string) => Error;
  return new DOMException(message, name);
}

export function borrow<T>(group: string, name: string): T {
  return native.load(group)[name] as T;
}

function convert(operation: string, input: string | Uint8Array): unknown {
  if (typeof input === "string") return native.convert(operation, wellFormed(input));
  return native.convert(operation, input.buffer, input.byteOffset, input.byteOffset + input.byteLength);
}

/** Gives undefined for input that is not valid. */
export function toBytes(operation: `encode ${string}` | `digest ${string}` | "random", input: string | Uint8Array): ArrayBuffer | undefined {
  return convert(operation, input) as ArrayBuffer | undefined;
}

/** Gives undefined for input that is not valid. */
export function toText(operation: `decode ${string}` | `collate ${string}` | "url", input: string | Uint8Array): string | undefined {
  return convert(operation, input) as string | undefined;
}

export function utf8(text: string): Uint8Array {
  return new Uint8Array(toBytes("encode utf8", text)!);
}

export function wellFormed(text: unknown): string {
  return (`${text}` as string & { toWellFormed(): string }).toWellFormed();
}

export function isBinary(data: unknown): data is ArrayBuffer | ArrayBufferView {
  return data instanceof ArrayBuffer || ArrayBuffer.isView(data);
}

export function bytesOf(data: unknown): Uint8Array {
  if (!isBinary(data)) throw new TypeError("the data must be an ArrayBuffer or a typed array; new TextEncoder().encode(text) makes one");
  return data instanceof ArrayBuffer ? new Uint8Array(data) : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

export function unsupported(what: string): never {
  throw new Error(`${what} is not in the embedded runtime; run the script with --runtime node`);
}

/** Gives target methods that fail and say where they can be had. */
export function withhold(target: object, label: string, names: string): void {
  for (const name of names.split(" ")) {
    // Not an arrow, so that new reaches the message too.
    const value = function (): never {
      return unsupported(`${label}.${name}`);
    };
    Object.defineProperty(target, name, { value, writable: true, configurable: true });
  }
}

/** Names classes for Object.prototype.toString, and for structuredClone. */
export function tagged<T extends Record<string, { prototype: object }>>(classes: T): T {
  for (const [value, type] of Object.entries(classes)) {
    Object.defineProperty(type, "name", { value });
    Object.defineProperty(type.prototype, Symbol.toStringTag, { value, configurable: true });
  }
  return classes;
}
