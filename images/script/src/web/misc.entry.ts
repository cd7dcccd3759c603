import { structuredClone } from "./clone.ts";
import { ask, bytesOf, domException, provide, toBytes, toText, withhold } from "./native.ts";

function queueMicrotask(task: () => void): void {
  if (typeof task !== "function") throw new TypeError("queueMicrotask takes a function");
  void Promise.resolve().then(() => void task());
}

async function fromAsync(items: object, map?: (item: unknown, index: number) => unknown, receiver?: unknown): Promise<unknown[]> {
  if (map !== undefined && typeof map !== "function") throw new TypeError("the second argument must be a function");
  const list: unknown[] = [];
  const source = Symbol.asyncIterator in Object(items) || Symbol.iterator in Object(items) ? items : Array.from(items as ArrayLike<unknown>);
  for await (const item of source as AsyncIterable<unknown>) list.push(map ? await map.call(receiver, item, list.length) : item);
  return list;
}

const now = (): number => ask("now") as number;
const performance = { now, timeOrigin: Date.now() - now() };
withhold(performance, "performance", "mark measure clearMarks clearMeasures getEntries getEntriesByName getEntriesByType timerify");

const maxRandomBytes = 65536;

function getRandomValues<T>(array: T): T {
  if (!ArrayBuffer.isView(array) || /Float|DataView/.test(Object.prototype.toString.call(array))) {
    throw domException("getRandomValues takes an array of integers, such as a Uint8Array", "TypeMismatchError");
  }
  if (array.byteLength > maxRandomBytes) throw domException(`getRandomValues fills ${maxRandomBytes} bytes at most`, "QuotaExceededError");
  const bytes = bytesOf(array);
  bytes.set(new Uint8Array(toBytes("random", bytes)!));
  return array;
}

function randomUUID(): string {
  const bytes = getRandomValues(new Uint8Array(16));
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return toText("decode hex", bytes)!.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

async function digest(algorithm: string | { name: string }, data: unknown): Promise<ArrayBuffer> {
  const name = typeof algorithm === "string" ? algorithm : algorithm.name;
  const sum = toBytes(`digest ${name.toUpperCase()}`, bytesOf(data));
  if (!sum) throw domException(`there is no digest ${name}; use SHA-1, SHA-256, SHA-384 or SHA-512`, "NotSupportedError");
  return sum;
}

const crypto = { getRandomValues, randomUUID, subtle: { digest } };
withhold(crypto.subtle, "crypto.subtle", "encrypt decrypt sign verify generateKey deriveKey deriveBits importKey exportKey wrapKey unwrapKey");
withhold(crypto, "crypto", "createHash createHmac randomBytes randomInt");

provide({ structuredClone, queueMicrotask, "Array.fromAsync": fromAsync, performance, crypto });
