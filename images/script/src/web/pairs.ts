// What URLSearchParams and Headers have in common.
import { wellFormed } from "./native.ts";

export type Pair = [name: string, value: string];

/** Reads a list of pairs, or a record. */
export function pairsOf(init: object): Pair[] {
  const entries = Symbol.iterator in init ? (init as Iterable<Iterable<unknown>>) : Object.entries(init);
  return Array.from(entries, (entry) => {
    const pair = typeof entry === "string" ? [] : [...entry];
    if (pair.length !== 2) throw new TypeError("each entry must be a [name, value] pair");
    return [wellFormed(pair[0]), wellFormed(pair[1])];
  });
}

export abstract class PairList {
  abstract entries(): Generator<Pair>;

  [Symbol.iterator](): Generator<Pair> {
    return this.entries();
  }

  *keys(): Generator<string> {
    for (const [name] of this) yield name;
  }

  *values(): Generator<string> {
    for (const [, value] of this) yield value;
  }

  forEach(visit: (value: string, name: string, list: this) => void, receiver?: unknown): void {
    for (const [name, value] of this) visit.call(receiver, value, name, this);
  }
}
