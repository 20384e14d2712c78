package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// DefinitionClash says which definition is left out, and which one has its name.
func DefinitionClash(clash model.DefinitionClash) string {
	return fmt.Sprintf("%s from %s is not in force, because %s defined that name first",
		clash.Ref, definitionSource(clash.Source), definitionSource(clash.StoredSource))
}

// DefinitionClashFix says how to end a clash.
func DefinitionClashFix(clash model.DefinitionClash) string {
	removal := "remove the one in force from " + definitionSource(clash.StoredSource)
	switch clash.StoredSource {
	case model.SourceAPI:
		removal = fmt.Sprintf("run 'headroom delete %s %s'", strings.ToLower(clash.Kind), clash.Name)
	case model.SourceCRD:
		removal = fmt.Sprintf("run 'kubectl delete %s.headroom.dev %s'", strings.ToLower(clash.Kind), clash.Name)
	}
	return "rename one of the two or, to let the other take over, " + removal
}

func definitionSource(source string) string {
	if file, inFolder := strings.CutPrefix(source, model.SourceFolder); inFolder {
		return file + " in the config folder"
	}
	if source == model.SourceCRD {
		return "a custom resource"
	}
	return "'headroom apply'"
}
