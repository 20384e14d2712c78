package configdir

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// deliberateExtensions are close to a manifest's extension, but belong to other formats or to an editor's backups.
var deliberateExtensions = []string{".xml", ".uml", ".raml", ".xaml", ".bson", ".json5", ".jsonc", ".jsonl", ".yaml~", ".yml~", ".json~"}

// hasMisspelledExtension reports whether a file's extension differs from a manifest's by one character,
// or only in the order of its letters.
func hasMisspelledExtension(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	if slices.Contains(extensions, extension) || slices.Contains(deliberateExtensions, extension) {
		return false
	}
	for _, meant := range []string{".yaml", ".yml", ".json"} {
		if levenshtein.ComputeDistance(extension, meant) == 1 || sortLetters(extension) == sortLetters(meant) {
			return true
		}
	}
	return false
}

func sortLetters(text string) string {
	letters := []rune(text)
	slices.Sort(letters)
	return string(letters)
}
