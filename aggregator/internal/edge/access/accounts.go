package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"k8s.io/apimachinery/pkg/util/validation"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Audience is the audience that a service account's token must have.
const Audience = "headroom"

const (
	// acceptedTTL and refusedTTL are how long the result of a TokenReview is reused.
	acceptedTTL = 5 * time.Minute
	refusedTTL  = 10 * time.Second
	// outageTTL is how long an accepted token stays accepted while the API server does not answer.
	outageTTL = time.Hour
	// outageRetryDelay is how long accepted tokens are not reviewed again after a review has failed.
	outageRetryDelay = 10 * time.Second

	maxAcceptedTokens    = 50_000
	maxRefusedTokens     = 10_000
	maxConcurrentReviews = 16
	reviewTimeout        = 5 * time.Second
)

// Reviewer asks a cluster about a token.
type Reviewer interface {
	// Review returns the token's user, and the node that the token is bound to, if any.
	// The user is empty when the cluster refuses the token. An empty audience means the API server's own.
	Review(ctx context.Context, token, audience string) (user, node string, _ error)
}

// reviewResult is the outcome of reviewing a token: a caller, or the reason to refuse the token.
type reviewResult struct {
	caller  Caller
	refusal error
	at      time.Time
}

// accounts identifies callers by their service account tokens.
type accounts struct {
	roles    map[string]headroomv1.Role
	reviewer Reviewer
	// reviewSlots limits how many reviews run at once.
	reviewSlots chan struct{}

	// mu makes an update of both caches one step, and guards lastFailure.
	mu sync.Mutex
	// Refused tokens have a cache of their own, so that unknown callers cannot evict an accepted token.
	accepted *lru.Cache[Digest, reviewResult]
	refused  *lru.Cache[Digest, reviewResult]
	// lastFailure is when the API server last failed to answer a review.
	lastFailure time.Time
}

func newAccounts(grants []string, reviewer Reviewer) (*accounts, error) {
	roles, err := parseGrants(grants)
	if err != nil {
		return nil, err
	}
	if reviewer == nil {
		return nil, errors.New("service accounts need a cluster to review their tokens")
	}
	// lru.New fails only for a size below one.
	accepted, _ := lru.New[Digest, reviewResult](maxAcceptedTokens)
	refused, _ := lru.New[Digest, reviewResult](maxRefusedTokens)
	return &accounts{
		roles:       roles,
		reviewer:    reviewer,
		reviewSlots: make(chan struct{}, maxConcurrentReviews),
		accepted:    accepted,
		refused:     refused,
	}, nil
}

// parseGrants reads ROLE=NAMESPACE/NAME entries, and returns the roles by Kubernetes user name.
func parseGrants(grants []string) (map[string]headroomv1.Role, error) {
	roles := map[string]headroomv1.Role{}
	for _, grant := range grants {
		roleName, account, _ := strings.Cut(grant, "=")
		namespace, name, _ := strings.Cut(account, "/")
		role, err := roleNamed(roleName)
		user := "system:serviceaccount:" + namespace + ":" + name
		validAccount := len(validation.IsDNS1123Label(namespace)) == 0 && len(validation.IsDNS1123Subdomain(name)) == 0
		_, repeated := roles[user]
		if err != nil || !validAccount || repeated {
			return nil, fmt.Errorf("service account %.300q must be ROLE=NAMESPACE/NAME, once for each account, "+
				"with the role reader, scheduler, admin or node", grant)
		}
		roles[user] = role
	}
	return roles, nil
}

func (a *accounts) identify(ctx context.Context, digest Digest, token string) (Caller, error) {
	// A token that is not cached gives a zero result, which is older than every TTL.
	a.mu.Lock()
	accepted, _ := a.accepted.Get(digest)
	refused, _ := a.refused.Get(digest)
	inOutage := time.Since(a.lastFailure) < outageRetryDelay
	a.mu.Unlock()

	ttl := acceptedTTL
	if inOutage {
		ttl = outageTTL
	}
	if time.Since(accepted.at) < ttl {
		return accepted.caller, nil
	}
	if time.Since(refused.at) < refusedTTL {
		return Caller{}, refused.refusal
	}

	result, err := a.review(ctx, token)
	if err == nil {
		a.remember(digest, result)
		return result.caller, result.refusal
	}
	// A review that fails because its caller has disconnected says nothing about the API server.
	if ctx.Err() == nil {
		a.mu.Lock()
		a.lastFailure = time.Now()
		a.mu.Unlock()
	}
	if time.Since(accepted.at) < outageTTL {
		return accepted.caller, nil
	}
	return Caller{}, fmt.Errorf("the token could not be reviewed; try again: %w", err)
}

func (a *accounts) remember(digest Digest, result reviewResult) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if result.refusal == nil {
		a.accepted.Add(digest, result)
		return
	}
	a.accepted.Remove(digest)
	a.refused.Add(digest, result)
}

// review asks the cluster about a token. An error means that the cluster gave no answer.
func (a *accounts) review(ctx context.Context, token string) (reviewResult, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	select {
	case a.reviewSlots <- struct{}{}:
		defer func() { <-a.reviewSlots }()
	case <-ctx.Done():
		return reviewResult{}, ctx.Err()
	}
	user, node, err := a.reviewer.Review(ctx, token, Audience)
	hasAudience := user != ""
	if err == nil && !hasAudience {
		// Prometheus sends the token that it has for the API server.
		user, node, err = a.reviewer.Review(ctx, token, "")
	}
	r := reviewResult{caller: Caller{Name: user, Role: a.roles[user]}, at: time.Now()}
	switch role := r.caller.Role; {
	case user == "":
		r.refusal = fmt.Errorf("%w: the cluster does not accept the token", ErrUnknown)
	case role == 0:
		r.refusal = fmt.Errorf("%w: %.300s has no role; 'headroom serve --service-account' gives it one", ErrUnknown, user)
	case role != Reader && !hasAudience:
		r.refusal = fmt.Errorf("%w: the role %s needs a token with the audience %q", ErrUnknown, RoleName(role), Audience)
	case role == Node && (node == "" || node == AnyNode):
		r.refusal = fmt.Errorf("%w: the token is bound to no node; it must be a pod's projected token, on Kubernetes 1.30 or later", ErrUnknown)
	case role == Node:
		r.caller.Name = node
	}
	return r, err
}
