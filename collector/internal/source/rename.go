package source

import (
	"maps"
	"slices"
)

// Rename gives the name to write into a capture for a name of some kind, such as "pod".
// Every text that a capture holds must pass through it, unless parsing has shown it to be a number or one of a few values.
type Rename func(kind, name string) string

// The kinds of text of which a Rename keeps the parts that are known to be safe. It replaces any other kind whole.
const (
	// Words is any text whose form matters, such as a resource's name or a device's id.
	Words = "words"
	// FeatureGate is a name in CamelCase.
	FeatureGate = "feature gate"
	// Version is a kubelet's version.
	Version = "version"
)

// Words renames a text of the kind Words.
func (r Rename) Words(text string) string { return r(Words, text) }

// WordsOfEach renames a list of texts of the kind Words.
func (r Rename) WordsOfEach(texts []string) []string {
	renamed := slices.Clone(texts)
	for i, text := range texts {
		renamed[i] = r.Words(text)
	}
	return renamed
}

// WordsOfMap renames the keys and values of a map, which are of the kind Words.
func (r Rename) WordsOfMap(texts map[string]string) map[string]string {
	return RenameMap(texts, r.Words, r.Words)
}

// RenameMap returns a copy of a map with other keys and values. It goes in order of key, so that replacements
// are numbered alike each time. renameValue may be nil.
func RenameMap[M ~map[string]V, V any](original M, renameKey func(string) string, renameValue func(V) V) M {
	if original == nil {
		return nil
	}
	renamed := make(M, len(original))
	for _, key := range slices.Sorted(maps.Keys(original)) {
		newKey := renameKey(key)
		value := original[key]
		if renameValue != nil {
			value = renameValue(value)
		}
		renamed[newKey] = value
	}
	return renamed
}
