package source

import (
	"maps"
	"regexp"
	"slices"
)

// Rename gives the name to write into a capture for a name of some kind, such as "pod".
// Every text that a capture holds must pass through it, unless parsing has shown it to be a number or one of a few values.
type Rename func(kind, name string) string

// The kinds of text of which a Rename keeps the parts that are known to be safe. It replaces any other kind whole.
const (
	// Words is any text whose form matters, such as a resource's name or a device's id.
	Words = "words"
	// Text is a value that people chose freely, such as a taint's value. Unlike Words, it keeps no number and no UUID but a GPU's.
	Text = "text"
	// Number is the value of a field that is known to hold a count, a size or a version.
	Number = "number"
	// ID is a pod's UID or a container's id.
	ID = "id"
	// FeatureGate is a name in CamelCase.
	FeatureGate = "feature gate"
	// Version is a kubelet's version.
	Version = "version"
)

// Words renames a text of the kind Words.
func (r Rename) Words(text string) string { return r(Words, text) }

// ID renames a text of the kind ID.
func (r Rename) ID(text string) string { return r(ID, text) }

// Number renames a text of the kind Number.
func (r Rename) Number(text string) string { return r(Number, text) }

var (
	// numericKey matches the key of a label or an attribute whose last word says that it holds a count, a size or a version.
	numericKey = regexp.MustCompile(`(?:^|[-_./])(?i:count|replicas|cores|multiprocessors|slices\.[gc]i|engines\.\w+|lanes|memory|size|capacity|` +
		`bandwidth|speed|version|version\.full|firmware|generation|major|minor|rev|revision)$`)
	// hardwareKey matches the key of a label or an attribute that names hardware, and whose value may have to match a device's.
	hardwareKey = regexp.MustCompile(`(?:^|[-_./])(?i:product|model|machine|clique|mig\.config)$`)
)

// Value renames the value of a label, a taint or an attribute. The key tells which kind of text the value is.
func (r Rename) Value(key, value string) string {
	switch {
	case numericKey.MatchString(key):
		return r.Number(value)
	case hardwareKey.MatchString(key):
		return r.Words(value)
	}
	return r(Text, value)
}

// WordsOfEach renames a list of texts of the kind Words.
func (r Rename) WordsOfEach(texts []string) []string {
	renamed := slices.Clone(texts)
	for i, text := range texts {
		renamed[i] = r.Words(text)
	}
	return renamed
}

// NumbersOfMap renames a map whose keys are of the kind Words, and whose values are of the kind Number.
func (r Rename) NumbersOfMap(texts map[string]string) map[string]string {
	return RenameMap(texts, r.Words, r.Number)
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
