import { allowOnly, firstLocale, type Options } from "./locales.ts";
import { toText, unsupported } from "./native.ts";

type Compare = (a: unknown, b: unknown) => number;

// These languages sort in Unicode's default order.
const defaultOrder = /^(?!fr-ca)(en|de|fr|it|nl|pt)(-[a-z]{2})?$/i;
const strengths: Options = { base: "level1", accent: "level2", variant: "level3" };
const keptKeyLength = 8 << 20;
const comparers = new Map<string, Compare>();

// Numbers sort by length and then by digits, so each is given its length. x/text's own numeric order mishandles zero.
function withLengths(text: string): string {
  return text.replace(/0*(\d+)/g, (_, digits: string) => `${digits.length}`.padStart(4, "0") + digits);
}

// A sort compares each string many times, so its key is kept.
function makeComparer(strength: unknown, numeric: boolean): Compare {
  const keys = new Map<string, string>();
  let kept = 0;
  function makeKey(text: string): string {
    const key = toText(`collate en-u-ks-${strength}`, numeric ? withLengths(text) : text)!;
    if ((kept += key.length) > keptKeyLength) {
      keys.clear();
      kept = 0;
    }
    keys.set(text, key);
    return key;
  }
  return (a, b) => {
    const left = keys.get(a as string) ?? makeKey(`${a}`);
    const right = keys.get(b as string) ?? makeKey(`${b}`);
    return left < right ? -1 : left > right ? 1 : 0;
  };
}

export function comparerFor(locales: unknown, options?: Options): Compare {
  const locale = firstLocale(locales);
  const { sensitivity = "variant", numeric, usage, caseFirst, ignorePunctuation, collation } = options ?? {};
  const name = `${locale} ${sensitivity} ${numeric} ${usage} ${caseFirst} ${ignorePunctuation} ${collation}`;
  let compare = comparers.get(name);
  if (!compare) {
    if (!defaultOrder.test(locale)) unsupported(`sorting for the locale ${locale}`);
    allowOnly(options, { sensitivity: Object.keys(strengths), usage: ["sort"], caseFirst: ["false", "lower"], ignorePunctuation: [false], collation: ["default"] });
    comparers.set(name, (compare = makeComparer(strengths[`${sensitivity}`], !!numeric)));
  }
  return compare;
}

export function Collator(locales?: unknown, options: Options = {}): object {
  const { sensitivity = "variant", caseFirst = "false" } = options;
  const resolved = { locale: firstLocale(locales), usage: "sort", sensitivity, ignorePunctuation: false, collation: "default", numeric: !!options["numeric"], caseFirst };
  return Object.create(Collator.prototype, {
    compare: { value: comparerFor(locales, options) },
    resolvedOptions: { value: () => ({ ...resolved }) },
  });
}
