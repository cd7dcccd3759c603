// The host for the embedded runtime: an event loop over the functions of isolate/guest/embedded.

import { define, type Loader } from "./api/host.ts";
import { encode } from "./api/json.ts";
import { serve } from "./api/serve.ts";
import { timers } from "./timers.ts";
import type { Frame } from "./wire.ts";

interface Native {
  write(type: number, id: number, head: string, body: string | ArrayBufferLike): void;
  /** Gives the next frame, or nothing after that many milliseconds. -1 waits for ever. */
  read(wait: number): (Omit<Frame, "body"> & { body: string | ArrayBuffer }) | undefined;
  evaluate(code: string): (loader: Loader) => Promise<unknown>;
  runMicrotasks(): void;
  now(): number;
  halt(): never;
  onRejection?: (promise: object, reason: unknown, handled: boolean) => void;
}

const holder = globalThis as { native?: Native };
const native = holder.native!;
delete holder.native;

function read(wait: number): Frame | undefined {
  const frame = native.read(wait);
  return typeof frame?.body === "object" ? { ...frame, body: new Uint8Array(frame.body) } : (frame as Frame | undefined);
}

function noModules(name: string): never {
  throw new Error(`cannot import "${name}": the embedded runtime has no modules; use --runtime node, and --image for packages`);
}

const clock = timers(native.now);
const soon: (() => void)[] = [];
const whenIdle: (() => void)[] = [];
define(globalThis, clock.globals);

// A rehearsal, so that the engine's pages are mapped before a script is waiting for them.
native.evaluate('(async function (given) { "use strict"; const { a } = await given; return [a.b, `${a}`].map((x) => x + 1) })')(JSON.parse('{"a":{"b":1}}')).then(encode);
native.runMicrotasks();

const events = serve({
  write: (type, id, head, body) =>
    native.write(type, id, head, typeof body === "string" ? body : body.buffer.slice(body.byteOffset, body.byteOffset + body.length)),
  read: () => read(-1)!,
  evaluate: native.evaluate,
  later: (task) => soon.push(task),
  idle: (task) => whenIdle.push(task),
  halt: native.halt,
  require: noModules,
  import: async (name) => noModules(name),
});
native.onRejection = (promise, reason, handled) => (handled ? events.handled(promise) : events.rejected(promise, reason));

function loop(): void {
  for (;;) {
    try {
      native.runMicrotasks();
      const task = soon.length > 0 ? soon.shift() : whenIdle.length > 0 && !clock.keepAlive() ? whenIdle.shift() : undefined;
      if (task) {
        task();
        continue;
      }
      const wait = clock.delay();
      const frame = read(wait);
      if (frame) events.frame(frame);
      if (wait < 0) continue;
      native.runMicrotasks();
      if (clock.delay() === 0) clock.fireNext();
    } catch (error) {
      events.thrown(error);
    }
  }
}

// The last thing that this file does, so that a script's stack traces have one short frame under them.
loop();
