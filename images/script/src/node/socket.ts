// The broker's socket. It stays blocking, since some helpers are synchronous, and no runtime's own streams read ahead from it.

import { deno, node } from "./runtime.ts";

export interface Socket {
  /** These block, and give how many bytes they moved. */
  read(into: Uint8Array): number;
  write(bytes: Uint8Array): number;
  /** Calls back once. `readable` is false if there is nothing after all, because `read` took it first. */
  whenReadable(callback: (readable: boolean) => void): void;
}

const CHANNEL = 3;

export const socket = (): Socket => (deno ? libcSocket(deno) : fileSocket());

/** Waits by reading one byte on the thread pool. That is a frame's type, which is never 0, so its arrival can also be seen without the event loop. */
function fileSocket(): Socket {
  const { read, readSync, writeSync } = node.fs;
  const first = new Uint8Array(new SharedArrayBuffer(1));
  const nap = new Int32Array(new SharedArrayBuffer(4));
  let reading = false;
  return {
    read(into) {
      if (!reading) return readSync(CHANNEL, into, 0, into.length, null);
      while (Atomics.load(first, 0) === 0) Atomics.wait(nap, 0, 0, 1);
      into[0] = Atomics.exchange(first, 0, 0);
      reading = false;
      return 1;
    },
    write: (bytes) => writeSync(CHANNEL, bytes),
    whenReadable(callback) {
      reading = true;
      read(CHANNEL, first, 0, 1, null, () => callback(reading));
    },
  };
}

/** Deno's node:fs refuses a descriptor that it did not open. */
function libcSocket(runtime: NonNullable<typeof deno>): Socket {
  const transfer = { parameters: ["i32", "buffer", "usize"], result: "isize" };
  const poll = { name: "poll", parameters: ["buffer", "usize", "i32"], result: "i32" };
  const libc = runtime.dlopen("libc.so.6", { read: transfer, write: transfer, poll, wait: { ...poll, nonblocking: true } }).symbols;
  const POLLIN = 1;
  const watched = new Int32Array([CHANNEL, POLLIN]);
  const moved = (count: bigint): number => Math.max(0, Number(count)); // a signal interrupted it
  return {
    read: (into) => moved(libc.read(CHANNEL, into, into.length)),
    write: (bytes) => moved(libc.write(CHANNEL, bytes, bytes.length)),
    // With a timeout, since the reply that this waits for may be taken by `read`.
    whenReadable: (callback) => void libc.wait(watched, 1, 250).then(() => node.timers.setImmediate(() => callback(libc.poll(watched, 1, 0) > 0))),
  };
}
