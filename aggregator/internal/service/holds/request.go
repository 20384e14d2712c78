package holds

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/service/input"
)

const (
	defaultTTL = 5 * time.Minute
	maxTTL     = 24 * time.Hour
)

// Request asks for advice on a workload, and for a hold on that advice.
type Request struct {
	placement.Query
	// ID may be empty. The hold then gets the id that the workload's pods name, or else a random id.
	ID             string
	Owner          string
	IdempotencyKey string
	// Digest is equal for two requests that have the same Query and ID.
	Digest []byte
	// TTL is nil if the caller gave none.
	TTL *time.Duration
	// AllowMayFail also holds places whose verdict is MAY_FAIL.
	AllowMayFail bool
}

// checkTTL returns the TTL that a caller gave, or 0 if ttl is nil.
func checkTTL(ttl *time.Duration) (time.Duration, error) {
	if ttl == nil {
		return 0, nil
	}
	if *ttl < time.Second || *ttl > maxTTL {
		return 0, service.Mark(service.ErrInvalid, fmt.Errorf("ttl: %v is not between 1s and the limit of %v", *ttl, maxTTL))
	}
	return *ttl, nil
}

func validID(id string) bool { return len(validation.IsDNS1123Subdomain(id)) == 0 }

// check returns the id and the terms of the hold that the request asks for.
func (r Request) check(by Holder) (id string, _ Terms, _ error) {
	ttl, err := checkTTL(r.TTL)
	err = cmp.Or(err, input.CheckText("owner", r.Owner), input.CheckText("idempotencyKey", r.IdempotencyKey))
	if err != nil {
		return "", Terms{}, err
	}
	id, err = r.chooseID()
	switch {
	case err != nil:
	case r.Owner == "":
		err = errors.New("owner: missing; name whoever answers for the hold")
	case !validID(id) || strings.HasPrefix(id, holdplaces.BindPrefix):
		err = fmt.Errorf("id: %.60q must be at most 253 lower-case letters, digits, dashes and dots, and not start with %q",
			id, holdplaces.BindPrefix)
	}
	if err != nil {
		return "", Terms{}, service.Mark(service.ErrInvalid, err)
	}
	return id, Terms{
		Owner:          r.Owner,
		IdempotencyKey: r.IdempotencyKey,
		Digest:         r.Digest,
		TTL:            cmp.Or(ttl, defaultTTL),
		CreatedBy:      by.Name,
	}, nil
}

// chooseID returns the id that the request or its pods name, or else a random id. It fails if they name different ids.
func (r Request) chooseID() (string, error) {
	id := r.ID
	for _, named := range holdplaces.HoldsNamed(r.Workload) {
		if id != "" && id != named {
			return "", fmt.Errorf("id: the hold cannot be both %.60q and %.60q, which a pod names", id, named)
		}
		id = named
	}
	if id == "" {
		return "h-" + strings.ToLower(rand.Text()[:12]), nil
	}
	return id, nil
}
