package access

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/internal/tlsfiles"
)

const minTokenLength = 16

// tokens has the entries of a token file by digest, so that the duration of a lookup reveals nothing about a token.
type tokens map[Digest]listedToken

// listedToken is an entry of a token file.
type listedToken struct {
	Caller
	line int
}

// parseTokens reads a token file. Its errors quote nothing from the file, since any part of it may be a token.
func parseTokens(path string, content []byte) (tokens, error) {
	entries, err := manifest.Tokens(content, path)
	if err != nil {
		return nil, err
	}
	all := tokens{}
	for _, entry := range entries {
		err := all.add(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return all, nil
}

func (t tokens) add(entry manifest.Token) error {
	role, err := roleNamed(entry.Role.Text)
	if err != nil {
		return fmt.Errorf("line %d: %w", entry.Role.Line, err)
	}
	err = checkName(entry.Name.Text)
	if err != nil {
		return fmt.Errorf("line %d: %w", entry.Name.Line, err)
	}
	digest, err := digestOf(entry)
	if err != nil {
		return err
	}
	earlier, twice := t[digest]
	if twice {
		return fmt.Errorf("line %d: line %d has the same token", entry.Line, earlier.line)
	}
	t[digest] = listedToken{Caller: Caller{Name: entry.Name.Text, Role: role}, line: entry.Line}
	return nil
}

func digestOf(entry manifest.Token) (digest Digest, _ error) {
	token := strings.TrimSpace(entry.Token.Text)
	if (token == "") == (entry.SHA256.Text == "") {
		return digest, fmt.Errorf("line %d: give either token or sha256", entry.Line)
	}
	if token == "" {
		given, err := hex.DecodeString(entry.SHA256.Text)
		if err != nil || len(given) != sha256.Size {
			return digest, fmt.Errorf("line %d: sha256 must be 64 hexadecimal digits", entry.SHA256.Line)
		}
		return Digest(given), nil
	}
	if len(token) < minTokenLength || !tlsfiles.IsToken(token) {
		return digest, fmt.Errorf("line %d: a token must be at least %d characters of printable ASCII, without spaces; 'openssl rand -hex 24' makes one",
			entry.Token.Line, minTokenLength)
	}
	return sha256.Sum256([]byte(token)), nil
}

func checkName(name string) error {
	if name == "" || len(name) > 253 || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("the name must be 1 to 253 bytes, without control characters")
	}
	return nil
}
