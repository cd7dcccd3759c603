// Timers for the embedded runtime, which has none.

type Callback = (...args: unknown[]) => void;

class Timer {
  keepsAlive = true;
  due = 0;
  constructor(
    readonly id: number,
    readonly run: () => void,
    readonly every: number | undefined,
  ) {}
  ref(): this {
    return (this.keepsAlive = true), this;
  }
  unref(): this {
    return (this.keepsAlive = false), this;
  }
  hasRef(): boolean {
    return this.keepsAlive;
  }
  [Symbol.toPrimitive](): number {
    return this.id;
  }
}

const live = new Map<number, Timer>();
/** A binary heap with the next timer first. Cleared timers stay in it until they come up. */
const queue: Timer[] = [];
let lastId = 0;

const before = (a: Timer, b: Timer): boolean => (a.due - b.due || a.id - b.id) < 0;

function schedule(timer: Timer, due: number): Timer {
  timer.due = due;
  let at = queue.length;
  for (let parent; at > 0 && before(timer, queue[(parent = (at - 1) >> 1)]); at = parent) queue[at] = queue[parent];
  live.set(timer.id, timer);
  return (queue[at] = timer);
}

function takeNext(): Timer {
  const next = queue[0];
  const last = queue.pop()!;
  let at = 0;
  for (let child = 1; child < queue.length; at = child, child = 2 * at + 1) {
    if (child + 1 < queue.length && before(queue[child + 1], queue[child])) child++;
    if (before(last, queue[child])) break;
    queue[at] = queue[child];
  }
  if (queue.length > 0) queue[at] = last;
  return next;
}

export function timers(now: () => number) {
  const start = (repeats: boolean) => (callback: Callback, delay?: number, ...args: unknown[]) => {
    if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
    const wait = Number(delay) >= 1 && Number(delay) < 2 ** 31 ? Number(delay) : 0;
    const timer = new Timer(++lastId, () => callback(...args), repeats ? wait || 1 : undefined);
    return schedule(timer, now() + wait);
  };
  const clear = (timer: unknown): void => void live.delete(Number(timer));
  const setTimeout = start(false);
  return {
    globals: {
      setTimeout,
      setInterval: start(true),
      setImmediate: (callback: Callback, ...args: unknown[]) => setTimeout(callback, 0, ...args),
      clearTimeout: clear,
      clearInterval: clear,
      clearImmediate: clear,
    },
    /** Milliseconds until the next timer, or -1 if there is none. */
    delay(): number {
      while (queue.length > 0 && !live.has(queue[0].id)) takeNext();
      return queue.length > 0 ? Math.max(0, queue[0].due - now()) : -1;
    },
    fireNext(): void {
      const timer = takeNext();
      if (timer.every) schedule(timer, now() + timer.every);
      else live.delete(timer.id);
      timer.run();
    },
    keepAlive(): boolean {
      for (const timer of live.values()) if (timer.keepsAlive) return true;
      return false;
    },
  };
}
