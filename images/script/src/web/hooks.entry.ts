// Every container runs this before its script arrives, so it only plants accessors. Each loads its
// group when it is first read, and gives way to a plain property.
import type { Door, Group, Native } from "./native.ts";

const globals = globalThis as unknown as { __mcpx_web?: Door };
const door = globals.__mcpx_web!;
delete globals.__mcpx_web;

const define = Object.defineProperty;
const groups: Record<string, Group> = {};
const native: Native = { door, load, exports: {} };

function load(group: string): Group {
  return (groups[group] ??= Function("native", `"use strict";${door(group)};return native.exports`)(native) as Group);
}

function settle(target: object, name: string, value: unknown): unknown {
  Reflect.defineProperty(target, name, { value, writable: true, configurable: true });
  return value;
}

function plant(target: object, group: string, names: string, prefix = ""): void {
  for (const name of names.split(" ")) {
    define(target, name, {
      configurable: true,
      get: () => settle(target, name, load(group)[prefix + name]),
      set(value) {
        settle(this, name, value);
      },
    });
  }
}

plant(globals, "text", "TextEncoder TextDecoder atob btoa");
plant(globals, "buffer", "Buffer");
plant(globals, "url", "URL URLSearchParams");
plant(globals, "events", "AbortController AbortSignal Event EventTarget DOMException");
plant(globals, "http", "Headers Response");
plant(globals, "misc", "structuredClone queueMicrotask performance crypto");
plant(Array, "misc", "fromAsync");
plant(globals, "intl", "Intl");
plant(Date.prototype, "intl", "toLocaleString toLocaleDateString toLocaleTimeString", "date.");
plant(Number.prototype, "intl", "toLocaleString", "number.");
plant(BigInt.prototype, "intl", "toLocaleString", "bigint.");
plant(Array.prototype, "intl", "toLocaleString", "array.");
plant(String.prototype, "intl", "localeCompare toLocaleLowerCase toLocaleUpperCase");
