package access

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"
)

const (
	// SessionLifetime is how long a browser stays signed in.
	SessionLifetime = 12 * time.Hour
	// MaxSessionsPerToken bounds the sessions that every replica keeps in memory. One more ends the token's oldest.
	MaxSessionsPerToken = 1000
)

var errSessionEnded = fmt.Errorf("%w: the session has ended", ErrUnknown)

// Digest is the SHA-256 of a token, or of a session's secret.
type Digest = [sha256.Size]byte

// Session is what is stored of a browser's sign-in. Only the browser has the session's secret.
type Session struct {
	Digest      Digest
	TokenDigest Digest
	// SealedToken is set only for a service account's token, which the cluster must review again
	// to tell whether it was revoked. It is encrypted with the session's secret.
	SealedToken []byte
	Expires     time.Time
}

// Sessions signs browsers in to the web UI. A session stands for the token that started it,
// for as long as that token is accepted. It is safe for concurrent use.
type Sessions struct {
	guard *Guard
	cache *sessionCache
}

// NewSessions keeps sessions in a store that all replicas share. Call Run to have them outlast an outage of the store.
func NewSessions(guard *Guard, store SessionStore) *Sessions {
	return &Sessions{guard: guard, cache: newSessionCache(store)}
}

// Run keeps a copy of the stored sessions until ctx ends.
func (s *Sessions) Run(ctx context.Context) {
	if !s.guard.Open {
		s.cache.run(ctx)
	}
}

// Start returns the secret of a new session. The guard must have accepted the token.
func (s *Sessions) Start(ctx context.Context, token string) (secret string, _ error) {
	secret = rand.Text()
	session := Session{
		Digest:      sha256.Sum256([]byte(secret)),
		TokenDigest: sha256.Sum256([]byte(token)),
		Expires:     time.Now().Add(SessionLifetime),
	}
	_, inTokenFile := s.guard.listed(session.TokenDigest)
	if !inTokenFile {
		sealer, err := sealerOf(secret)
		if err != nil {
			return "", err
		}
		session.SealedToken = sealer.Seal(nil, nil, []byte(token), nil)
	}
	err := s.cache.add(ctx, session)
	if err != nil {
		return "", err
	}
	return secret, nil
}

// End ends a session on every replica. While the store is down, the other replicas learn of that when it is back.
func (s *Sessions) End(ctx context.Context, secret string) {
	s.cache.remove(ctx, sha256.Sum256([]byte(secret)))
}

// Identify returns the caller whose token started a session. Its errors are as those of Guard.Identify.
func (s *Sessions) Identify(ctx context.Context, secret string) (Caller, error) {
	session := s.cache.find(ctx, sha256.Sum256([]byte(secret)))
	if session == nil {
		return Caller{}, errSessionEnded
	}
	if session.SealedToken == nil {
		caller, known := s.guard.listed(session.TokenDigest)
		if !known {
			return Caller{}, errSessionEnded
		}
		return caller, nil
	}
	sealer, err := sealerOf(secret)
	if err != nil {
		return Caller{}, err
	}
	token, err := sealer.Open(nil, nil, session.SealedToken, nil)
	if err != nil {
		return Caller{}, errSessionEnded
	}
	return s.guard.Identify(ctx, Credentials{Token: string(token)})
}

// sealerOf returns a cipher whose key is derived from a session's secret. The stored digest of the secret does not
// reveal that key.
func sealerOf(secret string) (cipher.AEAD, error) {
	const keyBytes = 32
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "headroom session token", keyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
