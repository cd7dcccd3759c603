package catalog

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// words splits prose, snake_case and camelCase into words in lower case. In scripts that are
// written without spaces, each character is a word.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range strings.FieldsFuncSeq(text, isSeparator) {
			start, previous := 0, rune(0)
			for i, r := range run {
				if i > 0 && startsWord(previous, r, run[i+utf8.RuneLen(r):]) {
					if !yield(strings.ToLower(run[start:i])) {
						return
					}
					start = i
				}
				previous = r
			}
			if !yield(strings.ToLower(run[start:])) {
				return
			}
		}
	}
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
}

func startsWord(previous, r rune, rest string) bool {
	if !unicode.IsUpper(r) {
		return isUnspaced(r) || isUnspaced(previous)
	}
	next, _ := utf8.DecodeRuneInString(rest)
	// HTTPServer is two words, but URLs is one.
	return !unicode.IsUpper(previous) || unicode.IsLower(next) && rest != "s"
}

func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// stem gives the forms of an English word one spelling: query and queries, create and creating.
func stem(word string) string {
	cut := func(suffix string, least int) bool {
		rest, ok := strings.CutSuffix(word, suffix)
		if ok = ok && len(rest) >= least; ok {
			word = rest
		}
		return ok
	}
	if !strings.HasSuffix(word, "ss") && !strings.HasSuffix(word, "us") {
		cut("s", 2)
	}
	if !cut("ing", 4) && !cut("ed", 4) && !cut("e", 3) && cut("y", 3) {
		word += "i"
	}
	return word
}

// isFiller is true of words that say nothing about which tool is meant.
func isFiller(word string) bool {
	switch word {
	case "a", "an", "the", "of", "to", "in", "on", "for", "and", "or", "with", "from", "by", "at", "as", "is", "are",
		"be", "it", "its", "this", "that", "i", "my", "how", "do", "can", "you", "your", "will":
		return true
	}
	return false
}
