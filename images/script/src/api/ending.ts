import { DONE, type Done } from "../wire.ts";
import type { Channel } from "./channel.ts";
import type { Host } from "./host.ts";
import { encode } from "./json.ts";
import { display } from "./output.ts";

// The broker refuses longer heads.
const MAX_MESSAGE = 8000;

/** Decides when a run is over, and reports how it went. */
export class Ending {
  /** Rejections with no handler so far. One may still get its handler, so they count only at the end. */
  readonly unhandled = new Map<object, unknown>();
  private readonly settled = new Map<Promise<unknown>, unknown>();
  private returned?: { value: unknown };
  /** As process.exitCode. */
  exitCode = (): unknown => 0;

  constructor(
    private readonly host: Host,
    private readonly channel: Channel,
  ) {}

  returns(value: unknown): void {
    // A last statement such as setTimeout(…) gives a timer, which is no result.
    const isTimer = value instanceof Object && !(value instanceof Promise) && "hasRef" in value && typeof value.hasRef === "function";
    this.returned = { value: isTimer ? undefined : value };
    this.check();
  }

  /** Ends the run once the script has returned and its calls are answered. With no value, timers are awaited too. */
  check(): void {
    const { returned } = this;
    if (!returned || this.channel.busy) return;
    this.host[returned.value === undefined ? "idle" : "later"](() => {
      if (this.returned === returned && !this.channel.busy) this.finish(returned.value);
    });
  }

  fail(thrown: unknown): never {
    const isError = thrown instanceof Error;
    const places = isError ? [...String(thrown.stack).matchAll(/\bscript\.js:(\d{1,8}):(\d{1,8})/g)] : [];
    this.done({
      error: {
        name: isError ? String(thrown.name).slice(0, 100) : "",
        message: display(isError ? thrown.message : thrown).slice(0, MAX_MESSAGE),
        stack: places.slice(0, 10).map(([, line, column]) => [+line, +column]),
        request: this.channel.failures.get(thrown as object),
      },
    });
  }

  exit(code: unknown = this.exitCode(), value = ""): never {
    this.done({ exit: Number(code) & 255 }, value);
  }

  private finish(value: unknown): void {
    const unsettled: Promise<unknown>[] = [];
    let json: string;
    try {
      json = encode(value, (promise) => (this.settled.has(promise) ? this.settled.get(promise) : void unsettled.push(promise)));
    } catch (error) {
      this.fail(error);
    }
    if (unsettled.length > 0) {
      this.returned = undefined;
      Promise.all(unsettled.map(async (promise) => this.settled.set(promise, await promise))).then(
        () => this.returns(value),
        (error) => this.fail(error),
      );
      return;
    }
    for (const reason of this.unhandled.values()) this.fail(reason);
    this.exit(undefined, json);
  }

  private done(head: Done, value = ""): never {
    this.host.write(DONE, 0, JSON.stringify(head), value);
    this.host.halt();
  }
}
