// Package scrape reads an exporter's metrics in tests.
package scrape

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Page is metrics in Prometheus's text format.
type Page string

// Get scrapes the exporter at address, which is HOST:PORT.
func Get(t testing.TB, address string) Page {
	t.Helper()
	page, err := Try(address)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

// Try is Get for an exporter that may be away.
func Try(address string) (Page, error) {
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("scrape of %s: %s", address, response.Status)
	}
	return Page(text), err
}

// Lines returns the samples that start with pattern, a regular expression.
func (p Page) Lines(pattern string) []string {
	return regexp.MustCompile("(?m)^(?:"+pattern+").*").FindAllString(string(p), -1)
}

// Sum adds up the samples that start with pattern. It fails if there is none.
func (p Page) Sum(pattern string) (float64, error) {
	lines := p.Lines(pattern)
	if len(lines) == 0 {
		return 0, fmt.Errorf("no sample matches %s", pattern)
	}
	var sum float64
	for _, line := range lines {
		value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", line, err)
		}
		sum += value
	}
	return sum, nil
}

// Check compares each pattern's Sum with the value that it should have.
func (p Page) Check(want map[string]float64) error {
	for pattern, value := range want {
		got, err := p.Sum(pattern)
		if err != nil {
			return err
		}
		if got != value {
			return fmt.Errorf("%s is %g, want %g", pattern, got, value)
		}
	}
	return nil
}
