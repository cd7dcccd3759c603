// Reading MCP results.

import type { RawResult } from "../helpers.d.ts";
import { decode, encode } from "./json.ts";

const rawResults = new WeakMap<object, RawResult>();

/** What a call gives: structured content; else text, parsed if it is an object or array; else the blocks. */
export function unwrap(body: string, big: boolean): unknown {
  const raw: RawResult = decode(body, big);
  const value: unknown = raw.structuredContent ?? contentValue(raw, big);
  if (typeof value === "object" && value !== null) {
    rawResults.set(value, raw);
    if (!("raw" in value)) Object.defineProperty(value, "raw", { value: raw, writable: true, configurable: true });
  }
  return value;
}

function contentValue({ content }: RawResult, big: boolean): unknown {
  if (content?.[0]?.type !== "text" || (content.length > 1 && content.some((block) => block.type !== "text"))) return content ?? [];
  const joined = content.length === 1 ? (content[0].text ?? "") : content.map((block) => block.text).join("\n");
  const first = joined.trimStart()[0];
  if (first !== "{" && first !== "[") return joined;
  try {
    return decode(joined, big);
  } catch {
    return joined;
  }
}

/** Strict, since a script's own data may well have a uri or a mimeType. */
function isBlock(block: any): boolean {
  const { type, text, data, uri, blob } = block ?? {};
  if (type === undefined) return typeof uri === "string" && typeof (text ?? blob) === "string";
  return typeof (type === "text" ? text : type === "image" || type === "audio" ? data : type === "resource_link" && uri) === "string";
}

/** The content blocks in a tool result (unwrapped or raw), resource, prompt or block. */
export function blocksOf(result: any): any[] | undefined {
  const raw = rawResults.get(result) ?? result;
  const listed = raw?.content ?? raw?.contents ?? raw?.messages?.map?.((message: any) => message?.content) ?? raw;
  const blocks = [listed].flat().map((block) => (block?.type === "resource" ? block.resource : block));
  return blocks.length > 0 && blocks.every(isBlock) ? blocks : undefined;
}

export function text(result: unknown): string {
  if (typeof result === "string") return result;
  const blocks = blocksOf(result);
  return blocks ? blocks.flatMap((block) => block.text ?? []).join("\n") : encode(result);
}
