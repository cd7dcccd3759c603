import { provide, tagged, toText, utf8, wellFormed, withhold } from "./native.ts";
import { type Pair, PairList, pairsOf } from "./pairs.ts";

const settable = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"] as const;
type Parts = Record<(typeof settable)[number] | "href", string>;

function parse(input: unknown, base?: unknown, set?: string, to?: string): Parts | undefined {
  const parts = toText("url", JSON.stringify({ input: `${input}`, base: base === undefined ? null : `${base}`, set, to }));
  return parts === undefined ? undefined : (JSON.parse(parts) as Parts);
}

function mustParse(input: unknown, base?: unknown): Parts {
  const parts = parse(input, base);
  if (!parts) throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input });
  return parts;
}

function unescapeForm(text: string): string {
  return text.replaceAll("+", " ").replace(/(?:%[0-9a-f]{2})+/gi, (escapes) => {
    const bytes = utf8(escapes).map((_, i) => parseInt(escapes.slice(3 * i + 1, 3 * i + 3), 16));
    return toText("decode utf8", bytes.subarray(0, escapes.length / 3))!;
  });
}

function escapeForm(text: string): string {
  return encodeURIComponent(text).replace(/%20|[!'()~]/g, (found) => (found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`));
}

function parseQuery(query: string): Pair[] {
  const fields = query.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => {
    const [name, ...value] = field.split("=");
    return [unescapeForm(name), unescapeForm(value.join("="))];
  });
}

let stateOf: (params: URLSearchParams) => { pairs: Pair[]; changed: boolean };

class URLSearchParams extends PairList {
  #state: { pairs: Pair[]; changed: boolean };

  static {
    stateOf = (params) => params.#state;
  }

  constructor(init: unknown = "") {
    super();
    const pairs = typeof init === "object" && init ? pairsOf(init) : parseQuery(wellFormed(init ?? ""));
    this.#state = { pairs, changed: false };
  }

  #replace(pairs: Pair[]): void {
    Object.assign(this.#state, { pairs, changed: true });
  }

  get size(): number {
    return this.#state.pairs.length;
  }

  append(name: unknown, value: unknown): void {
    this.#state.pairs.push([wellFormed(name), wellFormed(value)]);
    this.#state.changed = true;
  }

  delete(name: unknown, value?: unknown): void {
    const matches = matcher(name, value);
    this.#replace(this.#state.pairs.filter((pair) => !matches(pair)));
  }

  get(name: unknown): string | null {
    return this.#state.pairs.find(matcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#state.pairs.filter(matcher(name)).map((pair) => pair[1]);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#state.pairs.some(matcher(name, value));
  }

  set(name: unknown, value: unknown): void {
    const first = this.#state.pairs.findIndex(matcher(name));
    this.delete(name);
    this.#state.pairs.splice(first < 0 ? this.size : first, 0, [wellFormed(name), wellFormed(value)]);
  }

  sort(): void {
    this.#replace(this.#state.pairs.sort(([a], [b]) => (a < b ? -1 : +(a > b))));
  }

  *entries(): Generator<Pair> {
    for (let i = 0; i < this.size; i++) yield [...this.#state.pairs[i]];
  }

  override toString(): string {
    return this.#state.pairs.map((pair) => pair.map(escapeForm).join("=")).join("&");
  }
}

function matcher(name: unknown, value?: unknown): (pair: Pair) => boolean {
  const wanted = wellFormed(name);
  return (pair) => pair[0] === wanted && (value === undefined || pair[1] === wellFormed(value));
}

class URL {
  #parsed: Parts;
  #params?: URLSearchParams;

  static {
    for (const part of [...settable, "href"] as const) {
      Object.defineProperty(this.prototype, part, {
        configurable: true,
        enumerable: true,
        get(this: URL): string {
          return this.#parts[part];
        },
        set(this: URL, value: unknown) {
          const { href } = this.#parts;
          this.#parsed = part === "href" ? mustParse(value) : parse(href, undefined, part, `${value}`)!;
          if (this.#params) stateOf(this.#params).pairs = parseQuery(this.#parsed.search);
        },
      });
    }
  }

  constructor(input: unknown, base?: unknown) {
    this.#parsed = mustParse(input, base);
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return !!parse(input, base);
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  // Changes to searchParams are written back only when they are read, so that each costs no parse.
  get #parts(): Parts {
    if (this.#params && stateOf(this.#params).changed) {
      stateOf(this.#params).changed = false;
      this.#parsed = parse(this.#parsed.href, undefined, "search", `${this.#params}`)!;
    }
    return this.#parsed;
  }

  get origin(): string {
    const { protocol, host, pathname } = this.#parts;
    if (protocol === "blob:" && /^https?:/.test(pathname)) return URL.parse(pathname)?.origin ?? "null";
    return /^(https?|wss?|ftp):$/.test(protocol) ? `${protocol}//${host}` : "null";
  }

  get searchParams(): URLSearchParams {
    return (this.#params ??= new URLSearchParams(this.#parts.search));
  }

  toString(): string {
    return this.#parts.href;
  }

  toJSON(): string {
    return this.#parts.href;
  }
}
withhold(URL, "URL", "createObjectURL revokeObjectURL");

provide(tagged({ URL, URLSearchParams }));
