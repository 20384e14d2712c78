package seeded

import (
	"flag"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

var effort = flag.Int("mutate", 1, "multiplies the mutations that each fuzz target is seeded with")

// Fuzz holds a property to some examples and so many mutations of them, which
// are the same at each run unless -rapid.seed gives another seed.
func Fuzz(f *testing.F, mutations int, examples []string, property func(t *testing.T, input string)) {
	f.Helper()
	eachInput(mutations, examples, func(_ int, input string) { f.Add(input) })
	f.Fuzz(property)
}

// FuzzFiles is Fuzz for a reader of many files, of which each input changes one.
func FuzzFiles(f *testing.F, mutations int, files map[string]string, property func(t *testing.T, name, content string)) {
	f.Helper()
	names := slices.Sorted(maps.Keys(files))
	var contents []string
	for _, name := range names {
		contents = append(contents, files[name])
	}
	eachInput(mutations, contents, func(file int, content string) { f.Add(uint(file), content) })
	f.Fuzz(func(t *testing.T, file uint, content string) { property(t, names[file%uint(len(names))], content) })
}

func eachInput(mutations int, examples []string, each func(example int, input string)) {
	seed, _ := strconv.ParseUint(flag.Lookup("rapid.seed").Value.String(), 10, 64) // The flag is a number.
	random := rand.New(rand.NewPCG(max(1, seed), 0))
	for i, example := range examples {
		each(i, example)
	}
	for i := range mutations * *effort {
		input := examples[i%len(examples)]
		for range 1 + random.IntN(2)*random.IntN(4) {
			input = mutate(random, input, examples[random.IntN(len(examples))])
		}
		each(i%len(examples), input)
	}
}

var (
	number = regexp.MustCompile(`\d+`)
	value  = regexp.MustCompile(`"[^"]*"|[\w./-]+|\{[^{}]*\}|\[[^\[\]]*\]`)

	numbers = []string{
		"0", "1", "-1", "2", "64", "1024", "4097", "8192", "100001", "2147483647", "2147483648", "4294967296",
		"9223372036854775807", "-9223372036854775808", "18446744073709551616", "0.5", "1e-9", "1e99", "1e999999999", "NaN", "Inf", "007",
	}
	values = []string{"", "null", "true", "[]", "{}", `""`, "[null]", "[{}]", `{"a":null}`, `"\u0000"`, "&a [*a]", "-1", "../..", "ü"}
	marks  = []string{"\x00", "\xff", "\n", "\r", "\t", " ", "\ufeff", "\n---\n", ",", "-", ":", ";", "=", "#", "%", "@", "/", `\`, `"`, "'", "[", "]", "{", "}"}
)

// mutate favours changes that keep the syntax, since those reach past the first check.
func mutate(random *rand.Rand, text, other string) string {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	span := func(text string, pattern *regexp.Regexp) (start, end int) {
		if pattern != nil {
			if found := pattern.FindAllStringIndex(text, -1); found != nil {
				at := found[random.IntN(len(found))]
				return at[0], at[1]
			}
		}
		start = random.IntN(len(text) + 1)
		return start, min(len(text), start+random.IntN(16))
	}
	replace := func(pattern *regexp.Regexp, with string) string {
		start, end := span(text, pattern)
		return text[:start] + with + text[end:]
	}
	switch start, end := span(text, nil); random.IntN(10) {
	case 0, 1, 2:
		return replace(number, pick(numbers))
	case 3, 4:
		return replace(value, pick(values))
	case 5:
		start, end = span(other, value)
		return replace(value, other[start:end])
	case 6:
		return text[:start] + pick(marks) + text[start:]
	case 7:
		return text[:start] + string([]byte{byte(random.Uint32())}) + text[min(end, start+1):]
	case 8:
		return text[:end] + text[start:]
	default:
		return text[:start] + pick([]string{text[end:], ""})
	}
}
