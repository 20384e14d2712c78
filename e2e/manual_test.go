package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
)

func manualPages(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(programs.Root(), pattern))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages[path] = string(text)
		}
	}
	return pages
}

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
)

// anchorsOf returns the anchors that GitHub gives a page's headings.
func anchorsOf(page string) map[string]bool {
	anchors := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchor := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(match[1]), "")
		anchor = strings.ReplaceAll(anchor, " ", "-")
		if anchors[anchor] {
			anchor += "-1"
		}
		anchors[anchor] = true
	}
	return anchors
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	pages := manualPages(t)
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			if err != nil || match[2] != "" && !anchorsOf(pages[target])[match[2]] {
				t.Errorf("%s has a broken link %s", path, match[0])
			}
		}
	}
}

var (
	// example is a command after "$ ", and its output up to the next command or the end of the block.
	example = regexp.MustCompile("(?m)^\\$ (?:bin/)?headroom (.*)\n((?:[^$`\n].*\n|\n)*)")
	// changesWithTime matches the commands whose figures and dates depend on when the sample fleet was started.
	changesWithTime = regexp.MustCompile(`^(plan|waste|pending|incidents|report)\b`)
	figuresAndDates = regexp.MustCompile(`\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\b|\b\d[\w,.:-]*`)
)

// outputPattern matches the start of the output that a page shows. In that output, the word "..." stands for any text.
func outputPattern(shown string) *regexp.Regexp {
	pattern := `(?s)^`
	for word := range strings.FieldsSeq(shown) {
		if word == "..." {
			pattern += `.*`
		} else {
			pattern += `\s*` + regexp.QuoteMeta(word)
		}
	}
	return regexp.MustCompile(pattern)
}

func TestTheManualShowsRealOutput(t *testing.T) {
	server := programs.Serve(t, "--sample-fleet")
	t.Chdir(programs.Root())
	examples := 0
	for path, page := range manualPages(t) {
		// The examples of the other pages are about files that the reader has.
		isAboutTheSample := strings.Contains(path, "docs/tasks/") || strings.HasSuffix(path, "tutorial.md") || path == filepath.Join(programs.Root(), "README.md")
		if !isAboutTheSample {
			continue
		}
		found := example.FindAllStringSubmatch(page, -1)
		if found == nil {
			t.Errorf("%s shows no command with its output", path)
		}
		for _, match := range found {
			examples++
			result := programs.Run(t, nil, "headroom", append(strings.Fields(match[1]), "--server", server.HTTP)...)
			normalize := func(text string) string {
				if changesWithTime.MatchString(match[1]) {
					return figuresAndDates.ReplaceAllString(text, "N")
				}
				return text
			}
			if !outputPattern(normalize(match[2])).MatchString(normalize(result.Stdout)) {
				t.Errorf("%s: 'headroom %s' now prints:\n%s%s", path, match[1], result.Stdout, result.Stderr)
			}
		}
	}
	if examples < 10 {
		t.Errorf("the manual has only %d examples", examples)
	}
}
