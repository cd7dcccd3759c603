// JSON that loses nothing on the way: big integers, bytes, maps, sets and errors.

const { parse, stringify } = JSON;

// Stands in for a BigInt's digits while they pass through the runtime's own JSON. Data cannot guess it.
let tag: string | undefined;
const bigTag = (): string => (tag ??= `bigint${Math.random()}${Math.random()}:`);

/** Parses JSON. With `big`, integers beyond 2^53 become BigInt. */
export function decode(text: string, big: boolean): any {
  if (!big) return parse(text);
  const tag = bigTag();
  const tagged = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+[.eE][\d.eE+-]*|(-?[1-9]\d{15,})|-?\d+/g, (token, digits?: string) =>
    digits && !Number.isSafeInteger(+digits) ? `"${tag}${digits}"` : token,
  );
  return parse(tagged, (_, value) => (typeof value === "string" && value.startsWith(tag) ? BigInt(value.slice(tag.length)) : value));
}

/** True while encode runs, so that a promise's toJSON leaves the decision to it. */
export let encoding = false;

export function missingAwait(use: string): TypeError {
  return new TypeError(`missing await: this is a promise, and ${use}; put await before the call that made it`);
}

function refusePromise(): never {
  throw missingAwait("it is being used as data");
}

/** Most arguments are a few strings and numbers, which need no replacer. */
function isFlat(value: any): boolean {
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) {
    const type = typeof value[key];
    if (type !== "string" && type !== "number" && type !== "boolean") return false;
  }
  return true;
}

/** Writes a value as JSON; undefined and functions give "". `promised` replaces each promise. */
export function encode(root: unknown, promised: (promise: Promise<unknown>) => unknown = refusePromise): string {
  if (isFlat(root)) return stringify(root);
  let big = false;
  function plain(original: unknown, value: unknown): unknown {
    if (typeof original === "bigint") return (big = true), bigTag() + original;
    if (typeof original !== "object" || original === null || Array.isArray(original)) return value;
    if (Object.getPrototypeOf(original) === Object.prototype) return value;
    if (original instanceof Promise) {
      const settled = promised(original) as { toJSON?: () => unknown } | undefined;
      return plain(settled, typeof settled?.toJSON === "function" ? settled.toJSON() : settled);
    }
    const bytes = bytesOf(original);
    if (bytes) return base64(bytes);
    if (original instanceof Set || ArrayBuffer.isView(original)) return [...(original as Iterable<unknown>)];
    if (original instanceof Map) {
      const named = [...original.keys()].every((key) => typeof key !== "object");
      return named ? Object.fromEntries(original) : [...original];
    }
    if (original instanceof Error) return { ...original, name: original.name, message: original.message };
    // Not spread here, since printing it would then use it up.
    if (Symbol.iterator in original && "next" in original) throw new TypeError("an iterator is not data; make it an array with [...iterator]");
    return value;
  }
  encoding = true;
  try {
    const text = stringify(root, function (this: Record<string, unknown>, key, value) {
      return plain(this[key], value);
    });
    return big ? text.replace(new RegExp(`"${bigTag()}(-?\\d+)"`, "g"), "$1") : (text ?? "");
  } finally {
    encoding = false;
  }
}

/** The bytes of a value that is plainly binary data. */
export function bytesOf(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value;
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (value instanceof DataView) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return undefined;
}

interface Base64Buffer {
  from(bytes: Uint8Array): { toString(encoding: "base64"): string };
}

function base64(bytes: Uint8Array): string {
  return (globalThis as unknown as { Buffer: Base64Buffer }).Buffer.from(bytes).toString("base64");
}

/** Lets a script's own JSON.stringify take a BigInt: as a number where the runtime can, else as its digits in quotes. */
export function bigIntToJSON(this: bigint): unknown {
  const { rawJSON = String } = JSON as { rawJSON?: (text: string) => unknown };
  return rawJSON(String(this));
}
