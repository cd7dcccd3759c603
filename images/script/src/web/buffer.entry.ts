import { bytesOf, isBinary, provide, toBytes, toText, withhold } from "./native.ts";

type Content = string | number | Uint8Array;

const aliases = new Map([["utf-8", "utf8"], ["binary", "latin1"], ["ucs2", "utf16le"], ["ucs-2", "utf16le"], ["utf-16le", "utf16le"]]);

function findEncoding(label: string): string | undefined {
  const name = label.toLowerCase();
  return ["utf8", "utf16le", "latin1", "ascii", "hex", "base64", "base64url"].includes(name) ? name : aliases.get(name);
}

function encodingOf(label: unknown): string {
  const name = findEncoding(`${label ?? "utf8"}`);
  if (!name) throw new TypeError(`Unknown encoding: ${label}`);
  return name;
}

function contentBytes(content: Content, encoding?: unknown): Uint8Array {
  if (typeof content === "string") return new Uint8Array(toBytes(`encode ${encodingOf(encoding || undefined)}`, content)!);
  return typeof content === "number" ? Uint8Array.of(content) : bytesOf(content);
}

/** One character for each byte, so that the engine's own search and comparison apply. */
const asText = (bytes: Uint8Array): string => toText("decode latin1", bytesOf(bytes))!;
const plain = Uint8Array.prototype;

function search(bytes: Uint8Array, backward: boolean, content: Content, from?: number | string, encoding?: string): number {
  if (typeof from === "string") [from, encoding] = [undefined, from];
  const needle = contentBytes(content, encoding);
  let at = Math.trunc(from ?? (backward ? bytes.length : 0));
  if (at < 0) at += bytes.length;
  if (!backward || at < 0) at = Math.max(at, backward ? -1 : 0);
  if (needle.length === 0) return Math.min(Math.max(at, 0), bytes.length);
  const find = backward ? plain.lastIndexOf : plain.indexOf;
  while (at >= 0 && (at = find.call(bytes, needle[0], at)) >= 0) {
    if (needle.every((byte, i) => bytes[at + i] === byte)) return at;
    at += backward ? -1 : 1;
  }
  return -1;
}

// Node's signatures are not those of Uint8Array, so the base class is given without them.
const Base = Uint8Array as unknown as new (source: unknown, offset?: number, length?: number) => Uint8Array;

class Buffer extends Base {
  constructor(source: unknown, offset?: number | string, length?: number) {
    if (typeof source === "string") super(contentBytes(source, offset).buffer);
    else super(source, offset as number, length);
  }

  static from(source: unknown, offset?: number | string, length?: number): Buffer {
    const object = source as { type?: string; data?: unknown; length?: number } | undefined;
    if (object?.type === "Buffer" && Array.isArray(object.data)) return new Buffer(object.data);
    if (object?.length === undefined && !isBinary(source)) throw new TypeError("Buffer.from takes a string, an array, a Buffer or an ArrayBuffer");
    return new Buffer(source instanceof String ? `${source}` : source, offset, length);
  }

  static alloc(size: number, content?: Content, encoding?: string): Buffer {
    if (typeof size !== "number") throw new TypeError("the size must be a number");
    return content === undefined ? new Buffer(size) : new Buffer(size).fill(content, encoding);
  }

  static allocUnsafe(size: number): Buffer {
    return Buffer.alloc(size);
  }

  static concat(list: Uint8Array[], total = list.reduce((sum, part) => sum + part.length, 0)): Buffer {
    const joined = new Buffer(total);
    let at = 0;
    for (const part of list) at += Buffer.prototype.copy.call(bytesOf(part), joined, at);
    return joined;
  }

  static byteLength(content: unknown, encoding?: string): number {
    return (typeof content === "string" ? contentBytes(content, encoding) : bytesOf(content)).length;
  }

  static compare(a: Uint8Array, b: Uint8Array): number {
    const [left, right] = [asText(a), asText(b)];
    return left < right ? -1 : +(left > right);
  }

  static isBuffer(value: unknown): boolean {
    return value instanceof Buffer;
  }

  static isEncoding(label: unknown): boolean {
    return typeof label === "string" && !!findEncoding(label);
  }

  override toString(label?: string, start = 0, end = this.length): string {
    const encoding = encodingOf(label);
    let part = bytesOf(this).subarray(Math.max(start, 0), Math.max(end, 0));
    if (encoding === "utf16le") part = part.subarray(0, part.length & ~1);
    return toText(`decode ${encoding}`, part)!;
  }

  toJSON(): { type: string; data: number[] } {
    return { type: "Buffer", data: Array.from(this) };
  }

  override slice(start?: number, end?: number): Uint8Array<ArrayBuffer> {
    return this.subarray(start, end) as Uint8Array<ArrayBuffer>;
  }

  equals(other: Uint8Array): boolean {
    return Buffer.compare(this, other) === 0;
  }

  compare(other: Uint8Array, otherStart?: number, otherEnd?: number, start?: number, end?: number): number {
    return Buffer.compare(this.subarray(start, end), other.subarray(otherStart, otherEnd));
  }

  copy(target: Uint8Array, targetStart = 0, start = 0, end = this.length): number {
    if (targetStart < 0 || start < 0 || end < 0) throw new RangeError("an offset may not be negative");
    const part = this.subarray(start, Math.min(end, start + Math.max(target.length - targetStart, 0)));
    if (part.length > 0) target.set(part, targetStart);
    return part.length;
  }

  write(text: string, ...rest: (number | string | undefined)[]): number {
    const encoding = encodingOf(typeof rest.at(-1) === "string" ? rest.pop() : undefined);
    const [offset = 0, length = Infinity] = rest as (number | undefined)[];
    const bytes = contentBytes(text, encoding);
    let count = Math.min(bytes.length, length, this.length - offset);
    if (encoding === "utf8") while ((bytes[count] & 0xc0) === 0x80) count--;
    if (encoding === "utf16le") count &= ~1;
    this.set(bytes.subarray(0, count), offset);
    return count;
  }

  override fill(content: Content, ...rest: (number | string | undefined)[]): this {
    const pattern = contentBytes(content, typeof rest.at(-1) === "string" ? rest.pop() : undefined);
    const part = bytesOf(this).subarray(...(rest as number[]));
    if (pattern.length === 0) part.fill(0);
    part.set(pattern.subarray(0, part.length));
    for (let filled = pattern.length; filled > 0 && filled < part.length; filled *= 2) part.copyWithin(filled, 0, filled);
    return this;
  }

  override indexOf(content: Content, from?: number | string, encoding?: string): number {
    return search(this, false, content, from, encoding);
  }

  override lastIndexOf(content: Content, from?: number | string, encoding?: string): number {
    return search(this, true, content, from, encoding);
  }

  override includes(content: Content, from?: number | string, encoding?: string): boolean {
    return this.indexOf(content, from, encoding) >= 0;
  }
}

function addNumberMethods(name: string, type: string, size: number, littleEndian: boolean): void {
  type Accessor = (this: DataView, ...args: unknown[]) => number | bigint;
  const [get, set] = ["get", "set"].map((verb) => Reflect.get(DataView.prototype, verb + type) as Accessor);
  const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const bits = size * 8 - +!name.includes("UInt");
  const methods = {
    read(this: Buffer, offset = 0): number | bigint {
      return get.call(viewOf(this), offset, littleEndian);
    },
    write(this: Buffer, value: number | bigint, offset = 0): number {
      if (name.includes("Int") && (value >= 2 ** bits || value < (name.includes("UInt") ? 0 : -(2 ** bits)))) {
        throw new RangeError(`${value} is out of range for ${name}`);
      }
      set.call(viewOf(this), offset, value, littleEndian);
      return offset + size;
    },
  };
  for (const [verb, value] of Object.entries(methods)) {
    for (const spelling of [name, name.replace("UInt", "Uint")]) {
      Object.defineProperty(Buffer.prototype, verb + spelling, { value, writable: true, configurable: true });
    }
  }
}

const numberSizes = { Int8: 1, UInt8: 1, Int16: 2, UInt16: 2, Int32: 4, UInt32: 4, BigInt64: 8, BigUInt64: 8, Float: 4, Double: 8 };
for (const [name, size] of Object.entries(numberSizes)) {
  const type = name.includes("Int") ? name.replace("UInt", "Uint") : `Float${size * 8}`;
  for (const order of size === 1 ? [""] : ["LE", "BE"]) addNumberMethods(name + order, type, size, order === "LE");
}
withhold(Buffer.prototype, "buffer", "readIntLE readIntBE readUIntLE readUIntBE writeIntLE writeIntBE writeUIntLE writeUIntBE swap16 swap32 swap64");
withhold(Buffer, "Buffer", "allocUnsafeSlow copyBytesFrom");
Object.defineProperty(Buffer, "name", { value: "Buffer" });

provide({ Buffer });
