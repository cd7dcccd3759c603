import { borrow, bytesOf, isBinary, provide, tagged, toText, unsupported, utf8, withhold } from "./native.ts";
import { type Pair, PairList, pairsOf } from "./pairs.ts";

function headerName(name: unknown): string {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(`${name}`)) throw new TypeError(`"${name}" is not a valid header name`);
  return `${name}`.toLowerCase();
}

function headerValue(value: unknown): string {
  const trimmed = `${value}`.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\r\n]/.test(trimmed)) throw new TypeError("a header's value may not hold a line break or NUL");
  return trimmed;
}

class Headers extends PairList {
  #values = new Map<string, string[]>();

  constructor(init: object = {}) {
    super();
    for (const [name, value] of pairsOf(init)) this.append(name, value);
  }

  append(name: unknown, value: unknown): void {
    const key = headerName(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), headerValue(value)]);
  }

  set(name: unknown, value: unknown): void {
    this.#values.set(headerName(name), [headerValue(value)]);
  }

  get(name: unknown): string | null {
    const key = headerName(name);
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: unknown): boolean {
    return this.#values.has(headerName(name));
  }

  delete(name: unknown): void {
    this.#values.delete(headerName(name));
  }

  *entries(): Generator<Pair> {
    for (const name of [...this.#values.keys()].sort()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name)]) {
        if (value !== null) yield [name, value];
      }
    }
  }
}

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: object;
}

class Response {
  #bytes: Uint8Array | null;
  #used = false;
  #init: { status: number; statusText: string; headers: Headers };

  constructor(body: unknown = null, { status = 200, statusText = "", headers }: ResponseInit = {}) {
    if (!(status >= 200 && status <= 599)) throw new RangeError("the status must be from 200 to 599");
    this.#init = { status, statusText, headers: new Headers(headers) };
    this.#bytes = body === null ? null : isBinary(body) ? bytesOf(body).slice() : utf8(`${body}`);
    if (body !== null && !isBinary(body) && !this.headers.has("content-type")) {
      const isForm = typeof body === "object" && body instanceof borrow<new () => object>("url", "URLSearchParams");
      this.headers.set("content-type", `${isForm ? "application/x-www-form-urlencoded" : "text/plain"};charset=UTF-8`);
    }
  }

  static json(value: unknown, init: ResponseInit = {}): Response {
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  get status(): number {
    return this.#init.status;
  }

  get statusText(): string {
    return this.#init.statusText;
  }

  get headers(): Headers {
    return this.#init.headers;
  }

  get ok(): boolean {
    return this.status < 300;
  }

  get url(): string {
    return "";
  }

  get redirected(): boolean {
    return false;
  }

  get type(): string {
    return "default";
  }

  get bodyUsed(): boolean {
    return this.#used;
  }

  get body(): null {
    return this.#bytes && unsupported("response.body, a stream,");
  }

  #unread(): Uint8Array | null {
    if (this.#used) throw new TypeError("the body has already been read; keep its value, or clone() the response first");
    return this.#bytes;
  }

  clone(): Response {
    // fetch sets url and redirected on the response itself.
    return Object.defineProperties(new Response(this.#unread(), this.#init), Object.getOwnPropertyDescriptors(this as object));
  }

  async bytes(): Promise<Uint8Array> {
    const bytes = this.#unread();
    this.#used = bytes !== null;
    return bytes ?? new Uint8Array();
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    const text = toText("decode utf8", await this.bytes())!;
    return text.startsWith("\ufeff") ? text.slice(1) : text;
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}
withhold(Response.prototype, "response", "blob formData");
withhold(Response, "Response", "error redirect");

provide(tagged({ Headers, Response }));
