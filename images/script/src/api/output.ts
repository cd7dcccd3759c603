// What a script says: console, log and emit.

import type * as declared from "../helpers.d.ts";
import { EMIT, LOG, STDOUT } from "../wire.ts";
import type { Host } from "./host.ts";
import { encode } from "./json.ts";

/** Shows any value, and never throws: a log line must not end a run. */
export function display(value: unknown): string {
  if (typeof value === "function") return `[function ${value.name}]`;
  if (typeof value !== "object" || value instanceof Error || value instanceof RegExp) return String(value);
  try {
    return encode(value, () => "[promise: missing await]");
  } catch (error) {
    return `[not printable: ${(error as Error)?.message}]`;
  }
}

function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0 || !first.includes("%")) return values.map(display).join(" ");
  const filled = first.replace(/%[sdifoOjc%]/g, (verb) => {
    if (verb === "%%") return "%";
    if (rest.length === 0) return verb;
    const value = rest.shift();
    return verb === "%c" ? "" : verb === "%i" ? String(parseInt(String(value))) : display(value);
  });
  return [filled, ...rest.map(display)].join(" ");
}

export function outputHelpers(host: Host) {
  const logger = (level: string, bound?: object) => (message: unknown, attrs?: object) =>
    host.write(LOG, 0, "", encode({ level, message: display(message), attrs: bound ? { ...bound, ...attrs } : attrs }, () => "[promise: missing await]"));
  const log = (bound?: object): typeof declared.log =>
    Object.assign(logger("info", bound), {
      debug: logger("debug", bound),
      info: logger("info", bound),
      warn: logger("warn", bound),
      error: logger("error", bound),
      with: (attrs: object) => log({ ...bound, ...attrs }),
    });
  const printer = (level: string) => (...values: unknown[]) => logger(level)(format(values));
  const info = printer("info");
  const show = (value: unknown) => info(value);
  const ignore = (): void => {};
  const counts = new Map<string, number>();
  const started = new Map<string, number>();
  const elapsed = (label = "default") => info(`${label}: ${Date.now() - (started.get(label) ?? NaN)}ms`);
  return {
    log: log(),
    emit: (value: unknown) => host.write(EMIT, 0, "", encode(value) || "null"),
    console: {
      log: (...values: unknown[]) => host.write(STDOUT, 0, "", format(values) + "\n"),
      info,
      debug: printer("debug"),
      trace: printer("debug"),
      warn: printer("warn"),
      error: printer("error"),
      dir: show,
      table: show,
      group: info,
      groupCollapsed: info,
      groupEnd: ignore,
      clear: ignore,
      assert: (holds: unknown, ...values: unknown[]) => void (holds || printer("error")("assertion failed:", ...values)),
      count: (label = "default") => info(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
      countReset: (label = "default") => void counts.delete(label),
      time: (label = "default") => void started.set(label, Date.now()),
      timeLog: elapsed,
      timeEnd: elapsed,
    },
  };
}
