import type { Channel } from "./channel.ts";
import { decode, encode } from "./json.ts";

export function fetchHelper(channel: Channel) {
  return { fetch: (url: unknown) => channel.request({ op: "fetch" }, encode({ url: String(url) }), decode) };
}
