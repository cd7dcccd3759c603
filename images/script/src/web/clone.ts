import { domException, unsupported } from "./native.ts";

const errorTypes: Record<string, ErrorConstructor> = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
const kindOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

export function structuredClone(original: unknown, options?: { transfer?: unknown[] }): unknown {
  if (options?.transfer?.length) unsupported("structuredClone's transfer");
  const copies = new Map<object, object>();

  function copy(value: unknown): unknown {
    if (typeof value === "function" || typeof value === "symbol") throw domException(`a ${typeof value} could not be cloned`, "DataCloneError");
    if (typeof value !== "object" || value === null) return value;
    if (!copies.has(value)) copies.set(value, shell(value));
    return copies.get(value);
  }

  function shell(value: object): object {
    if (Array.isArray(value)) return new Array(value.length);
    if (ArrayBuffer.isView(value)) {
      const View = Reflect.get(globalThis, kindOf(value)) as new (buffer: unknown, offset: number, length: number) => object;
      return new View(copy(value.buffer), value.byteOffset, (value as Uint8Array).length ?? value.byteLength);
    }
    switch (kindOf(value)) {
      case "Object":
        return {};
      case "Map":
        return new Map();
      case "Set":
        return new Set();
      case "Date":
        return new Date(value as Date);
      case "RegExp":
        return new RegExp(value as RegExp);
      case "ArrayBuffer":
        return (value as ArrayBuffer).slice(0);
      case "Boolean": case "Number": case "String": case "BigInt":
        return Object(value.valueOf());
      case "Error": {
        const error = value as Error;
        const made = new (errorTypes[error.name] ?? Error)(error.message, "cause" in error ? { cause: undefined } : {});
        made.stack = error.stack;
        return made;
      }
    }
    throw domException(`a ${kindOf(value)} could not be cloned`, "DataCloneError");
  }

  const root = copy(original);
  // The map grows as it is walked, so depth costs no stack.
  for (const [from, to] of copies as Map<Record<string, unknown>, Record<string, unknown>>) {
    if (to instanceof Map) for (const [key, item] of from as unknown as typeof to) to.set(copy(key), copy(item));
    else if (to instanceof Set) for (const item of from as unknown as typeof to) to.add(copy(item));
    else if (to instanceof Error) "cause" in to && (to.cause = copy(from["cause"]));
    else if (Object.getPrototypeOf(to) === Object.prototype || Array.isArray(to)) {
      for (const key of Object.keys(from)) {
        const value = copy(from[key]);
        if (key === "__proto__") Object.defineProperty(to, key, { value, writable: true, enumerable: true, configurable: true });
        else to[key] = value;
      }
    }
  }
  return root;
}
