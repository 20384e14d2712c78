package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Audience is what a service account's token must be meant for.
const Audience = "headroom"

const (
	// acceptedFor is how long a review stands, and lastResort how long while the API server is away.
	acceptedFor, refusedFor, lastResort = 5 * time.Minute, 10 * time.Second, time.Hour
	maxReviews, maxRefusals             = 16, 10_000
	reviewTimeout                       = 5 * time.Second
)

// Reviewer asks a cluster about a token.
type Reviewer interface {
	// Review returns no user for a token that is refused. With no audience it is the API server's own. node is the one that the token is bound to, if any.
	Review(ctx context.Context, token, audience string) (user, node string, _ error)
}

type review struct {
	caller  Caller
	refusal error
	at      time.Time
}

type accounts struct {
	roles    map[string]headroomv1.Role
	reviewer Reviewer
	turns    chan struct{}

	mu sync.Mutex
	// The refused are apart, so that no stranger can push a known caller out.
	accepted, refused map[[sha256.Size]byte]review
	// failed is when the cluster last gave no answer.
	swept, failed time.Time
}

func newAccounts(grants []string, reviewer Reviewer) (*accounts, error) {
	a := &accounts{
		roles:    map[string]headroomv1.Role{},
		reviewer: reviewer,
		turns:    make(chan struct{}, maxReviews),
		accepted: map[[sha256.Size]byte]review{},
		refused:  map[[sha256.Size]byte]review{},
	}
	for _, grant := range grants {
		roleName, account, _ := strings.Cut(grant, "=")
		namespace, name, _ := strings.Cut(account, "/")
		role, err := roleNamed(roleName)
		user := "system:serviceaccount:" + namespace + ":" + name
		if err != nil || len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 || a.roles[user] != 0 {
			return nil, fmt.Errorf("service account %.300q must be ROLE=NAMESPACE/NAME, once for each account, with the role reader, scheduler, admin or node", grant)
		}
		a.roles[user] = role
	}
	if reviewer == nil {
		return nil, errors.New("service accounts need a cluster to review their tokens")
	}
	return a, nil
}

func (a *accounts) identify(ctx context.Context, digest [sha256.Size]byte, token string) (Caller, error) {
	a.mu.Lock()
	accepted := a.accepted[digest]
	refused := a.refused[digest]
	away := time.Since(a.failed) < refusedFor
	a.mu.Unlock()
	switch {
	case time.Since(accepted.at) < acceptedFor, away && time.Since(accepted.at) < lastResort:
		return accepted.caller, nil
	case time.Since(refused.at) < refusedFor:
		return Caller{}, refused.refusal
	}
	r, err := a.review(ctx, token)
	// A caller who hangs up says nothing of the cluster.
	if err != nil && ctx.Err() == nil {
		a.mu.Lock()
		a.failed = time.Now()
		a.mu.Unlock()
	}
	switch {
	case err != nil && time.Since(accepted.at) < lastResort:
		return accepted.caller, nil
	case err != nil:
		return Caller{}, fmt.Errorf("the token could not be reviewed; try again: %w", err)
	}
	a.remember(digest, r)
	return r.caller, r.refusal
}

func (a *accounts) remember(digest [sha256.Size]byte, r review) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.refused) >= maxRefusals {
		clear(a.refused)
	}
	if time.Since(a.swept) > lastResort {
		for digest, old := range a.accepted {
			if time.Since(old.at) > lastResort {
				delete(a.accepted, digest)
			}
		}
		a.swept = time.Now()
	}
	delete(a.accepted, digest)
	if r.refusal == nil {
		a.accepted[digest] = r
	} else {
		a.refused[digest] = r
	}
}

func (a *accounts) review(ctx context.Context, token string) (review, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	select {
	case a.turns <- struct{}{}:
		defer func() { <-a.turns }()
	case <-ctx.Done():
		return review{}, ctx.Err()
	}
	user, node, err := a.reviewer.Review(ctx, token, Audience)
	meant := user != ""
	if err == nil && !meant {
		// Prometheus sends the token that it has for the API server.
		user, node, err = a.reviewer.Review(ctx, token, "")
	}
	r := review{caller: Caller{Name: user, Role: a.roles[user]}, at: time.Now()}
	switch role := r.caller.Role; {
	case user == "":
		r.refusal = fmt.Errorf("%w: the cluster does not accept the token", ErrUnknown)
	case role == 0:
		r.refusal = fmt.Errorf("%w: %.300s has no role; 'headroom serve --service-account' gives it one", ErrUnknown, user)
	case role != Reader && !meant:
		r.refusal = fmt.Errorf("%w: the role %s needs a token with the audience %q", ErrUnknown, RoleName(role), Audience)
	case role == Node && (node == "" || node == AnyNode):
		r.refusal = fmt.Errorf("%w: the token is bound to no node; it must be a pod's projected token, on Kubernetes 1.30 or later", ErrUnknown)
	case role == Node:
		r.caller.Name = node
	}
	return r, err
}
