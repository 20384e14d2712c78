package access

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	sessionRefreshInterval = 2 * time.Second
	// sessionLookupTimeout is the longest that a page waits for the store before memory answers.
	sessionLookupTimeout = time.Second
	sessionWriteTimeout  = 5 * time.Second
)

// SessionStore is where all replicas keep their sessions. It returns none that has expired.
type SessionStore interface {
	AddUISession(context.Context, Session) error
	DeleteUISession(context.Context, Digest) error
	// UISession returns nil for a session that it does not have.
	UISession(context.Context, Digest) (*Session, error)
	UISessions(context.Context) ([]Session, error)
}

// sessionCache asks the store about each session, and answers from a copy while the store is down.
// The UI then keeps working, as the API's reads do.
type sessionCache struct {
	store SessionStore

	mu     sync.Mutex
	copies map[Digest]Session
	// ended has the sessions that were ended here, and that the store may still have.
	ended map[Digest]bool
	// storeDown is set from a failed call until the next one that works, so that only one page waits for a timeout.
	storeDown bool
}

func newSessionCache(store SessionStore) *sessionCache {
	return &sessionCache{store: store, copies: map[Digest]Session{}, ended: map[Digest]bool{}}
}

func (c *sessionCache) add(ctx context.Context, session Session) error {
	ctx, cancel := context.WithTimeout(ctx, sessionWriteTimeout)
	defer cancel()
	err := c.store.AddUISession(ctx, session)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.copies[session.Digest] = session
	c.storeDown = false
	return nil
}

// find returns nil for a session that is unknown, has ended or has expired.
func (c *sessionCache) find(ctx context.Context, digest Digest) *Session {
	c.mu.Lock()
	copied, isCopied := c.copies[digest]
	ended := c.ended[digest]
	storeDown := c.storeDown
	c.mu.Unlock()
	if ended {
		return nil
	}
	if !storeDown {
		stored, err := c.refreshOne(ctx, digest)
		if err == nil {
			return stored
		}
	}
	if !isCopied || time.Now().After(copied.Expires) {
		return nil
	}
	return &copied
}

// refreshOne asks the store about a session, and brings the session's copy up to date.
func (c *sessionCache) refreshOne(ctx context.Context, digest Digest) (*Session, error) {
	// A browser that disconnects must not cancel the lookup, or the store would be marked as down.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sessionLookupTimeout)
	defer cancel()
	stored, err := c.store.UISession(ctx, digest)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
		c.storeDown = true
	case stored == nil:
		delete(c.copies, digest)
	default:
		c.copies[digest] = *stored
	}
	return stored, err
}

func (c *sessionCache) remove(ctx context.Context, digest Digest) {
	// Anyone can ask to sign out, so an unknown secret must not be added to c.ended.
	if c.find(ctx, digest) == nil {
		return
	}
	c.mu.Lock()
	c.ended[digest] = true
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sessionWriteTimeout)
	defer cancel()
	_ = c.store.DeleteUISession(ctx, digest) // If this fails, refreshAll tries again.
}

func (c *sessionCache) run(ctx context.Context) {
	ticker := time.NewTicker(sessionRefreshInterval)
	defer ticker.Stop()
	for {
		c.refreshAll(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// refreshAll deletes the sessions that were ended here from the store, and copies the rest.
func (c *sessionCache) refreshAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sessionWriteTimeout)
	defer cancel()
	c.mu.Lock()
	ended := slices.Collect(maps.Keys(c.ended))
	c.mu.Unlock()

	var deleted []Digest
	for _, digest := range ended {
		if c.store.DeleteUISession(ctx, digest) == nil {
			deleted = append(deleted, digest)
		}
	}
	stored, err := c.store.UISessions(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.storeDown = err != nil
	if err != nil {
		return
	}
	clear(c.copies)
	for _, session := range stored {
		c.copies[session.Digest] = session
	}
	for _, digest := range deleted {
		delete(c.ended, digest)
	}
}
