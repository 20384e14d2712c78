package capture

import (
	"fmt"
	"regexp"

	"github.com/headroom/headroom/collector/internal/source"
)

// aliases replaces names, when on, with numbered ones such as "pod-3". A hash
// would give away any name that can be guessed.
type aliases struct {
	on     bool
	byKind map[string]map[string]int
}

// releasePattern matches a kubelet's version without the suffix that its builder added.
var releasePattern = regexp.MustCompile(`^v?\d+(\.\d+){0,2}`)

// rename implements source.Rename.
func (a *aliases) rename(kind, name string) string {
	if !a.on || name == "" {
		return name
	}
	switch kind {
	case source.Words:
		return a.words(name)
	case source.Text:
		if gpuUUIDPattern.MatchString(name) {
			return name
		}
		return a.replaceUnsafe(wordPattern, name, "word", isSafeInText)
	case source.Number:
		if numberPattern.MatchString(name) {
			return name
		}
		return a.words(name)
	case source.ID:
		return a.replaceUnsafe(wordPattern, name, "word", isSafeInID)
	case source.FeatureGate:
		return a.replaceUnsafe(gateWordPattern, name, "Word", isSafeWord)
	case source.Version:
		return releasePattern.FindString(name)
	}
	return fmt.Sprintf("%s-%d", kind, a.number(kind, name))
}

// number counts the names of a kind in the order in which they are first seen.
func (a *aliases) number(kind, name string) int {
	if a.byKind == nil {
		a.byKind = map[string]map[string]int{}
	}
	if a.byKind[kind] == nil {
		a.byKind[kind] = map[string]int{}
	}
	given := a.byKind[kind]
	if given[name] == 0 {
		given[name] = len(given) + 1
	}
	return given[name]
}

// words replaces each word that is not known to be safe, and keeps the rest: "acme.com/gpu" becomes "word1.com/gpu".
// A word gets the same replacement in every file, so texts that were equal stay equal, and a text keeps its form.
func (a *aliases) words(text string) string {
	return a.replaceUnsafe(wordPattern, text, "word", isSafeWord)
}

func (a *aliases) replaceUnsafe(wordsOf *regexp.Regexp, text, prefix string, isSafe func(string) bool) string {
	return wordsOf.ReplaceAllStringFunc(text, func(word string) string {
		if isSafe(word) {
			return word
		}
		return fmt.Sprint(prefix, a.number(source.Words, word))
	})
}
