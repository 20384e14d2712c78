// Package declared reads the resources that an operator says a node has.
package declared

import (
	"errors"
	"fmt"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Parse reads Mesos's syntax ("bandwidth:2.5;fpga:{a,b};ports:[100-200]" or its
// JSON) and Swarmkit's ("ssd=3,gpu=a,gpu=b").
func Parse(text string) ([]*headroomv1.DeclaredResource, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		return parseYAML(text)
	}
	return parseLines(text)
}

// parseLines reads Mesos's and Swarmkit's syntax. A line break counts as a semicolon, and # starts a comment.
func parseLines(text string) ([]*headroomv1.DeclaredResource, error) {
	var all list
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		for term := range strings.SplitSeq(withoutComment(line), ";") {
			err := addTerm(&all, strings.TrimSpace(term))
			if err != nil && len(lines) > 1 {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return all.finish()
}

// withoutComment cuts at a # that starts a word, so that "gpu=a#1" is not read as "gpu=a".
func withoutComment(line string) string {
	for i := range len(line) {
		startsWord := i == 0 || strings.ContainsRune(" \t;", rune(line[i-1]))
		if line[i] == '#' && startsWord {
			return line[:i]
		}
	}
	return line
}

func addTerm(all *list, term string) error {
	parse := parseMesos
	terms := []string{term}
	if strings.Contains(term, "=") {
		parse = parseSwarmkit
		terms = strings.Split(term, ",")
	}
	for _, term := range terms {
		term = strings.TrimSpace(term)
		if term == "" {
			continue
		}
		resource, err := parse(term)
		if err == nil {
			err = all.add(resource)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", quote(term), err)
		}
	}
	return nil
}

func parseSwarmkit(term string) (*headroomv1.DeclaredResource, error) {
	name, value, _ := strings.Cut(term, "=")
	name = strings.TrimSpace(name)
	value = strings.TrimSpace(value)
	if strings.Count(term, "=") != 1 || value == "" {
		return nil, errors.New("want name=count or name=member, with commas between them")
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	// A value such as 1e3 looks like a number, but is the name of a member.
	if !amountPattern.MatchString(value) || strings.ContainsAny(value, "eE") {
		return &headroomv1.DeclaredResource{Name: name, Members: []string{value}}, checkMember(value)
	}
	scalar, err := parseScalar(value)
	// Swarmkit would take 2.5 for a member's name, which is unlikely to be what the user meant.
	if err == nil && strings.Contains(value, ".") {
		err = fmt.Errorf("a count is whole; write %[1]s:%[2]s for an amount or %[1]s:{%[2]s} for a member", name, value)
	}
	return &headroomv1.DeclaredResource{Name: name, Scalar: scalar}, err
}

func parseMesos(term string) (*headroomv1.DeclaredResource, error) {
	name, value, _ := strings.Cut(term, ":")
	name = strings.TrimSpace(name)
	value = strings.TrimSpace(value)
	if value == "" {
		return nil, errors.New("want name:2.5, name:{a,b}, name:[100-200], name=3 or name=member")
	}
	resource := &headroomv1.DeclaredResource{Name: name}
	if bare, role, ok := strings.Cut(name, "("); ok && strings.HasSuffix(role, ")") {
		resource.Name = strings.TrimSpace(bare)
		if err := setRole(resource, strings.TrimSpace(strings.TrimSuffix(role, ")"))); err != nil {
			return nil, err
		}
	}
	if err := checkName(resource.Name); err != nil {
		return nil, err
	}
	var err error
	switch value[0] {
	case '{':
		err = eachItem(value, "}", func(item string) error { return addMember(resource, item) })
	case '[':
		err = eachItem(value, "]", func(item string) error { return addRange(resource, item) })
	default:
		resource.Scalar, err = parseScalar(value)
	}
	return resource, err
}

// eachItem visits what stands between the commas of "{a,b}" or "[1-2,5-6]".
func eachItem(value, closing string, visit func(string) error) error {
	inside, rest, closed := strings.Cut(value[1:], closing)
	switch {
	case !closed:
		return fmt.Errorf("the closing %s is missing; it must be on the same line, with commas between items", closing)
	case rest != "":
		return fmt.Errorf("%s follows the closing %s; separate resources with a semicolon", quote(rest), closing)
	}
	for item := range strings.SplitSeq(inside, ",") {
		if err := visit(strings.TrimSpace(item)); err != nil {
			return err
		}
	}
	return nil
}

func addMember(resource *headroomv1.DeclaredResource, member string) error {
	resource.Members = append(resource.Members, member)
	return checkMember(member)
}

func addRange(resource *headroomv1.DeclaredResource, text string) error {
	r, err := parseRange(text)
	if err == nil {
		resource.Ranges = append(resource.Ranges, r)
	}
	return err
}

// setRole keeps a Mesos role as an attribute. The role * means anyone.
func setRole(resource *headroomv1.DeclaredResource, role string) error {
	if role == "*" {
		return nil
	}
	resource.Attributes = map[string]string{"role": role}
	return checkWord("role", role, namePattern, "_ / . -")
}
