import { bytesOf, domException, provide, tagged, toBytes, toText, unsupported, utf8, wellFormed } from "./native.ts";

const isContinuation = (byte: number): boolean => (byte & 0xc0) === 0x80;

class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Uint8Array {
    return utf8(`${text}`);
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = utf8(wellFormed(text).slice(0, target.length + 1));
    let written = Math.min(bytes.length, target.length);
    while (written < bytes.length && isContinuation(bytes[written])) written--;
    const whole = bytes.subarray(0, written);
    target.set(whole);
    return { read: toText("decode utf8", whole)!.length, written };
  }
}

/** How many of the last bytes begin a character that they do not finish. */
function unfinished(bytes: Uint8Array): number {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const byte = bytes[bytes.length - count];
    if (!isContinuation(byte)) return byte >= 0xc2 && byte <= 0xf4 && count < Math.clz32(~byte << 24) ? count : 0;
  }
  return 0;
}

class TextDecoder {
  #fatal: boolean;
  #ignoreBOM: boolean;
  #pending = new Uint8Array();
  #started = false;

  constructor(label: unknown = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    if (!/^(unicode-1-1-)?utf-?8$/i.test(`${label}`.trim())) unsupported(`TextDecoder for ${label}`);
    this.#fatal = !!options?.fatal;
    this.#ignoreBOM = !!options?.ignoreBOM;
  }

  get encoding(): string {
    return "utf-8";
  }

  get fatal(): boolean {
    return this.#fatal;
  }

  get ignoreBOM(): boolean {
    return this.#ignoreBOM;
  }

  decode(data: unknown = new Uint8Array(), options?: { stream?: boolean }): string {
    let bytes = bytesOf(data);
    if (this.#pending.length > 0) {
      const joined = new Uint8Array(this.#pending.length + bytes.length);
      joined.set(this.#pending);
      joined.set(bytes, this.#pending.length);
      bytes = joined;
    }
    const end = bytes.length - (options?.stream ? unfinished(bytes) : 0);
    this.#pending = bytes.slice(end);
    const keepsBOM = this.#started || this.#ignoreBOM;
    this.#started = !!options?.stream && (this.#started || end > 0);
    const text = toText(this.#fatal ? "decode strict-utf8" : "decode utf8", bytes.subarray(0, end));
    if (text === undefined) throw new TypeError("the data is not valid utf-8");
    return !keepsBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}

function atob(encoded: unknown): string {
  const bytes = toBytes("encode strict-base64", `${encoded}`);
  if (!bytes) throw domException("the string is not valid base64", "InvalidCharacterError");
  return toText("decode latin1", new Uint8Array(bytes))!;
}

function btoa(text: unknown): string {
  const bytes = toBytes("encode strict-latin1", `${text}`);
  if (!bytes) throw domException('btoa takes only Latin-1; use Buffer.from(text).toString("base64")', "InvalidCharacterError");
  return toText("decode base64", new Uint8Array(bytes))!;
}

provide({ ...tagged({ TextEncoder, TextDecoder }), atob, btoa });
