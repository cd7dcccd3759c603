/** One block of an MCP result. */
export interface ContentBlock {
  type: string;
  text?: string;
  /** Base64. */
  data?: string;
  mimeType?: string;
  uri?: string;
  resource?: ResourceContents;
}

export interface ResourceContents {
  uri: string;
  mimeType?: string;
  text?: string;
  /** Base64. */
  blob?: string;
}

/** A tool's whole MCP result. */
export interface RawResult<Structured = any> {
  content: ContentBlock[];
  structuredContent?: Structured;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

/** Thrown when a tool reports an error, a call is denied, or a server is lost. */
export declare class ToolError extends Error {
  constructor(message?: string);
  server: string;
  tool: string;
  kind: "tool" | "denied" | "limit" | "unavailable" | "cancelled" | "script";
  raw?: RawResult;
  /** What to do about it. */
  hint?: string;
}

export declare function call(tool: string, args?: object): Promise<any>;
export declare function call(namespace: string, tool: string, args?: object): Promise<any>;

/** `tool` is "ns.tool", unless `namespace` is given. */
export interface BatchCall {
  namespace?: string;
  tool: string;
  args?: object;
}

export type BatchOutcome = { ok: true; result: any } | { ok: false; error: string; kind: string };

/** Gives an outcome for each call, in order. Unless `parallel` is set, they run one at a time and stop at the first error. */
export declare function batch(calls: BatchCall[], options?: { parallel?: boolean; stopOnError?: boolean }): Promise<BatchOutcome[]>;

export declare function readResource(namespace: string, uri: string): Promise<{ contents: ResourceContents[] }>;
export declare function getPrompt(
  namespace: string,
  name: string,
  args?: Record<string, string>,
): Promise<{ description?: string; messages: { role: string; content: ContentBlock }[] }>;

/** The text of a tool result, resource or prompt, embedded resources included. */
export declare function text(result: unknown): string;

export declare function search(words: string, limit?: number): { namespace: string; tool: string; signature: string; description: string }[];
/** The TypeScript declaration of "ns.tool", or of a whole namespace. */
export declare function describe(name: string): string;

export type Logger = (message: unknown, attrs?: object) => void;
export declare const log: Logger & { debug: Logger; info: Logger; warn: Logger; error: Logger; with(attrs: object): typeof log };
/** Sends a value to the caller at once. */
export declare function emit(value: unknown): void;

export declare const args: string[];
/** Only what --env gave. */
export declare const env: Record<string, string | undefined>;
export declare const input: { (name: string): Promise<string>; bytes(name: string): Promise<Uint8Array> };

export interface Artifact {
  id: string;
  name: string;
  uri: string;
  size: number;
  mime: string;
  sha256: string;
}

/** Keeps a file for the caller. `data` is text, bytes, a result that holds an image, or any other value as JSON. */
export declare const artifact: {
  (name: string, data: unknown, options?: { mime?: string }): Promise<Artifact>;
  /** Gives text for a textual type, else bytes. */
  read(id: string): Promise<any>;
  bytes(id: string): Promise<Uint8Array>;
};

/** JSON that lasts as long as the session. */
export declare const state: {
  get<T = any>(key: string): Promise<T | undefined>;
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<void>;
  keys(): Promise<string[]>;
};
