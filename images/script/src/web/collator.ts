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

// A key starts with its characters' weights. One that x/text's tables have is two bytes. For Han, and for what
// Unicode has gained since 6.2, it is three, with the top bit set, and follows the code point where Node does not.
const holdsUnlisted = /^(?:[\x01-\x7f][^])*[\x80-\xff]/;
const weightAt = (key: string, at: number): string => key.slice(at, key[at] < "\x80" ? at + 2 : at + 3);
const keyOf = (text: string): string => toText("collate en-u-ks-level1", text)!;

/** The lowest and highest of the listed weights between which Node puts a character. */
function placeOf(weight: string): [low: string, high: string] {
  if (weight < "\x80") return [weight, weight];
  const code = ((weight.charCodeAt(0) << 16) | (weight.charCodeAt(1) << 8) | weight.charCodeAt(2)) - 0x850000;
  if (code < 0) return ["\x80", "\x80"]; // Han comes last
  return /\p{Emoji}/u.test(String.fromCodePoint(code)) ? [keyOf("~") + "\0", keyOf("¤")] : ["", "\x80"];
}

/** Compares by the first weights that differ, where one of them may be unlisted. Gives 0 if none do. */
function compareWeights(left: string, right: string): number {
  let at = 0;
  for (let weight; (weight = weightAt(left, at)) === weightAt(right, at); at += weight.length) if (weight < "\x01") return 0;
  const [leftLow, leftHigh] = placeOf(weightAt(left, at));
  const [rightLow, rightHigh] = placeOf(weightAt(right, at));
  return leftHigh < rightLow ? -1 : rightHigh < leftLow ? 1 : unsupported("the order among Han characters, or of those newer than Unicode 6.2,");
}

// A sort compares each string many times, so its key is kept.
function makeComparer(strength: unknown, numeric: boolean): Compare {
  const keys = new Map<string, string>();
  let kept = 0;
  let metUnlisted = false;
  function makeKey(text: string): string {
    const key = toText(`collate en-u-ks-${strength}`, numeric ? withLengths(text) : text)!;
    if ((kept += key.length) > keptKeyLength) {
      keys.clear();
      kept = 0;
    }
    metUnlisted ||= holdsUnlisted.test(key);
    keys.set(text, key);
    return key;
  }
  return (a, b) => {
    const left = keys.get(a as string) ?? makeKey(`${a}`);
    const right = keys.get(b as string) ?? makeKey(`${b}`);
    return (metUnlisted && compareWeights(left, right)) || (left < right ? -1 : left > right ? 1 : 0);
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
