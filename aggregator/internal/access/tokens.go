package access

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/headroom/headroom/aggregator/internal/manifest"
	"github.com/headroom/headroom/internal/tlsfiles"
)

const shortestToken = 16

// tokens is by digest, so that the time of a lookup tells nothing of any token.
type tokens map[[sha256.Size]byte]Caller

// parseTokens has errors that repeat nothing of a file, since any part of it may be a token.
func parseTokens(path string, content []byte) (tokens, error) {
	entries, err := manifest.Tokens(content, path)
	if err != nil {
		return nil, err
	}
	all := tokens{}
	for at, entry := range entries {
		if err := all.add(entry); err != nil {
			return nil, fmt.Errorf("%s: tokens[%d]: %w", path, at, err)
		}
	}
	return all, nil
}

func (t tokens) add(entry manifest.Token) error {
	role, err := roleNamed(entry.Role)
	if err = errors.Join(err, checkName(entry.Name)); err != nil {
		return err
	}
	token := strings.TrimSpace(entry.Token)
	digest := sha256.Sum256([]byte(token))
	switch given, err := hex.DecodeString(entry.SHA256); {
	case (token == "") == (entry.SHA256 == ""):
		return errors.New("give either token or sha256")
	case token == "" && (err != nil || len(given) != len(digest)):
		return errors.New("sha256 must be 64 hexadecimal digits")
	case token == "":
		copy(digest[:], given)
	case len(token) < shortestToken || !tlsfiles.IsToken(token):
		return fmt.Errorf("a token must be at least %d characters of printable ASCII, without spaces; 'openssl rand -hex 24' makes one", shortestToken)
	}
	if _, twice := t[digest]; twice {
		return errors.New("an earlier entry has the same token")
	}
	t[digest] = Caller{Name: entry.Name, Role: role}
	return nil
}

func checkName(name string) error {
	if name == "" || len(name) > 253 || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("the name must be 1 to 253 bytes, without control characters")
	}
	return nil
}
