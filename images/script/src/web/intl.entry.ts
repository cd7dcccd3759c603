// modernc.org/quickjs/intl answers in en-US whatever the locale, and makes do where it lacks data.
// Here each of its entry points gets a guard, so that such a call fails instead.
import { Collator, comparerFor } from "./collator.ts";
import { allowOnly, firstLocale, type Options } from "./locales.ts";
import { ask, provide, unsupported, withhold } from "./native.ts";

type Localised = (this: unknown, locales?: unknown, options?: Options) => unknown;
type Guard = (options: Options) => void;

const methods: Record<string, [object, string]> = {
  "Date.prototype.toLocaleString": [Date.prototype, "toLocaleString"],
  "Date.prototype.toLocaleDateString": [Date.prototype, "toLocaleDateString"],
  "Date.prototype.toLocaleTimeString": [Date.prototype, "toLocaleTimeString"],
  "Number.prototype.toLocaleString": [Number.prototype, "toLocaleString"],
  "BigInt.prototype.toLocaleString": [BigInt.prototype, "toLocaleString"],
};

/** Takes what the package installs, and puts back what was there: a hook, or the script's own. */
function unguarded(): Options {
  const places = Object.entries({ ...methods, Intl: [globalThis, "Intl"] as [object, string] });
  const before = places.map(([, [target, name]]) => Object.getOwnPropertyDescriptor(target, name));
  Reflect.deleteProperty(globalThis, "Intl");
  ask("icu");
  return Object.fromEntries(
    places.map(([key, [target, name]], i) => {
      const installed: unknown = Reflect.get(target, name);
      if (before[i]) Object.defineProperty(target, name, before[i]);
      return [key, installed];
    }),
  );
}

const installed = unguarded();
const bare = installed["Intl"] as typeof Intl & { getCanonicalLocales: unknown };

const guardDate: Guard = (options) => {
  allowOnly(options, { calendar: ["gregory"], numberingSystem: ["latn"], timeZoneName: ["short", "long", "shortOffset", "longOffset"] });
  const { timeZone = "UTC", timeZoneName, timeStyle } = options;
  if ((timeZoneName === "long" || timeStyle === "full") && !/^(etc\/)?utc$/i.test(`${timeZone}`)) unsupported(`the long name of ${timeZone}`);
};

const guardNumber: Guard = (options) => {
  allowOnly(options, { numberingSystem: ["latn"], roundingIncrement: [1], roundingPriority: ["auto"], currencyDisplay: ["symbol", "narrowSymbol", "code"] });
  const { unit = "", unitDisplay = "short", currency, currencyDisplay } = options;
  const isPlainRate = unitDisplay === "short" && /^(kilometer-per-hour|(meter|[a-z]+(bit|byte))-per-second)$/.test(`${unit}`);
  if (`${unit}`.includes("-per-") && !isPlainRate) unsupported(`the unit ${unit}`);
  if (currencyDisplay === "narrowSymbol" && new bare.NumberFormat("en", options).format(1).includes(`${currency}`.toUpperCase())) {
    unsupported(`the narrow symbol of ${currency}`);
  }
};

function guarded(format: unknown, guard: Guard): Localised {
  return function (locales, options) {
    const locale = firstLocale(locales);
    if (!/^en(-us)?$/i.test(locale)) unsupported(`the locale ${locale}, like any but en-US,`);
    if (options) guard(options);
    return (format as Localised).call(this, locale, options);
  };
}

function guardedClass(name: "DateTimeFormat" | "NumberFormat", guard: Guard): Localised {
  const type = guarded(bare[name], guard);
  type.prototype = Object.defineProperty(bare[name].prototype, "constructor", { value: type });
  withhold(type.prototype, `Intl.${name}`, "formatRange formatRangeToParts");
  withhold(type, `Intl.${name}`, "supportedLocalesOf");
  return type;
}

function changeCase(change: () => string): Localised {
  return function (locales) {
    if (/^(tr|az|lt|el|hy)\b/i.test(firstLocale(locales))) unsupported(`changing case for the locale ${locales}`);
    return change.call(this);
  };
}

const guardedIntl = {
  DateTimeFormat: guardedClass("DateTimeFormat", guardDate),
  NumberFormat: guardedClass("NumberFormat", guardNumber),
  Collator,
  getCanonicalLocales: bare.getCanonicalLocales,
};
withhold(guardedIntl, "Intl", "PluralRules RelativeTimeFormat ListFormat DisplayNames Segmenter DurationFormat Locale supportedValuesOf");
withhold(Collator, "Intl.Collator", "supportedLocalesOf");

const compareByDefault = comparerFor(undefined);

provide({
  ...Object.fromEntries(Object.keys(methods).map((key) => [key, guarded(installed[key], key.startsWith("Date") ? guardDate : guardNumber)])),
  Intl: guardedIntl,
  "String.prototype.toLocaleLowerCase": changeCase(String.prototype.toLowerCase),
  "String.prototype.toLocaleUpperCase": changeCase(String.prototype.toUpperCase),
  "String.prototype.localeCompare"(this: string, other: unknown, locales?: unknown, options?: Options): number {
    return (locales === undefined && options === undefined ? compareByDefault : comparerFor(locales, options))(this, other);
  },
  "Array.prototype.toLocaleString"(this: ({ toLocaleString: Localised } | undefined)[], locales?: unknown, options?: Options): string {
    return Array.from(this, (item) => item?.toLocaleString(locales, options)).join();
  },
});
