import { provide, tagged } from "./native.ts";

declare function setTimeout(run: () => void, delay: number): { unref?(): void };

const legacyCodes: Record<string, number> = {
  IndexSizeError: 1, InvalidCharacterError: 5, NotFoundError: 8, NotSupportedError: 9, InvalidStateError: 11, SyntaxError: 12,
  InvalidAccessError: 15, TypeMismatchError: 17, SecurityError: 18, NetworkError: 19, AbortError: 20, QuotaExceededError: 22,
  TimeoutError: 23, DataCloneError: 25,
};

class DOMException extends Error {
  constructor(message = "", name = "Error") {
    super(message);
    Object.defineProperty(this, "name", { value: name, configurable: true });
  }

  get code(): number {
    return legacyCodes[this.name] ?? 0;
  }
}

const stopped = new WeakSet<Event>();

class Event {
  readonly type: string;
  readonly cancelable: boolean;
  readonly bubbles: boolean;
  defaultPrevented = false;
  target: EventTarget | null = null;
  currentTarget: EventTarget | null = null;

  constructor(type: string, options?: { cancelable?: boolean; bubbles?: boolean }) {
    this.type = `${type}`;
    this.cancelable = !!options?.cancelable;
    this.bubbles = !!options?.bubbles;
  }

  preventDefault(): void {
    this.defaultPrevented = this.cancelable;
  }

  // There is no tree for an event to travel through.
  stopPropagation(): void {}

  stopImmediatePropagation(): void {
    stopped.add(this);
  }
}

type Listener = ((event: Event) => void) | { handleEvent(event: Event): void };

class EventTarget {
  #listeners = new Map<string, Map<Listener, { once?: boolean }>>();

  addEventListener(type: string, listener: Listener | null, options?: { once?: boolean; signal?: AbortSignal }): void {
    const listeners = this.#listeners.get(type) ?? new Map<Listener, { once?: boolean }>();
    if (!listener || listeners.has(listener) || options?.signal?.aborted) return;
    this.#listeners.set(type, listeners.set(listener, { once: options?.once }));
    options?.signal?.addEventListener("abort", () => listeners.delete(listener));
  }

  removeEventListener(type: string, listener: Listener): void {
    this.#listeners.get(type)?.delete(listener);
  }

  dispatchEvent(event: Event): boolean {
    event.target = event.currentTarget = this;
    const listeners = this.#listeners.get(event.type);
    for (const [listener, { once }] of [...(listeners ?? [])]) {
      if (stopped.has(event) || !listeners?.has(listener)) continue;
      if (once) listeners.delete(listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        void Promise.reject(error); // it fails the run, as in Node, and spares the other listeners
      }
    }
    event.currentTarget = null;
    stopped.delete(event);
    return !event.defaultPrevented;
  }
}

let abort: (signal: AbortSignal, reason: unknown) => AbortSignal;

class AbortSignal extends EventTarget {
  #aborted = false;
  #reason: unknown;
  #handler: ((event: Event) => void) | null = null;
  #callHandler = (event: Event): void => this.#handler?.call(this, event);

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (!signal.#aborted) {
        signal.#aborted = true;
        signal.#reason = reason;
        signal.dispatchEvent(new Event("abort"));
      }
      return signal;
    };
  }

  static abort(reason?: unknown): AbortSignal {
    return abort(new AbortSignal(), reason);
  }

  static timeout(delay: number): AbortSignal {
    const signal = new AbortSignal();
    // A run does not wait for this timer alone.
    setTimeout(() => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError")), delay).unref?.();
    return signal;
  }

  static any(sources: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason), { signal });
    }
    return signal;
  }

  get aborted(): boolean {
    return this.#aborted;
  }

  get reason(): unknown {
    return this.#reason;
  }

  get onabort(): ((event: Event) => void) | null {
    return this.#handler;
  }

  set onabort(handler) {
    this.#handler = handler;
    this.addEventListener("abort", this.#callHandler);
  }

  throwIfAborted(): void {
    if (this.#aborted) throw this.#reason;
  }
}

class AbortController {
  #signal = new AbortSignal();

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}

provide(tagged({ DOMException, Event, EventTarget, AbortSignal, AbortController }));
