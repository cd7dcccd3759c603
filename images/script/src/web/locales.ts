import { unsupported } from "./native.ts";

export type Options = Record<string, unknown>;

/** The locale that a call asks for most. "default" is a habit of scripts, and names none. */
export function firstLocale(locales: unknown): string {
  if (locales === null) throw new TypeError("the locale may not be null");
  const first = typeof locales === "string" || locales === undefined ? locales : (locales as unknown[])[0];
  return first === undefined || first === "default" ? "en-US" : `${first}`;
}

/** Fails if one of the named options is given with a value that is not listed for it. */
export function allowOnly(options: Options | undefined, allowed: Record<string, unknown[]>): void {
  for (const [name, values] of Object.entries(allowed)) {
    const value = options?.[name];
    if (value !== undefined && !values.includes(value)) unsupported(`the option ${name}: ${JSON.stringify(value)}`);
  }
}
