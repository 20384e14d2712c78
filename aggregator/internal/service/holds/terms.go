package holds

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/holdplaces"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	defaultTTL = 5 * time.Minute
	maxTTL     = 24 * time.Hour
)

// checkTTL returns 0 if the request has no TTL.
func checkTTL(ttl *durationpb.Duration) (time.Duration, error) {
	if d := ttl.AsDuration(); ttl != nil && (d < time.Second || d > maxTTL) {
		return 0, service.Mark(service.ErrInvalid, fmt.Errorf("ttl: %v is not between 1s and the limit of %v", d, maxTTL))
	}
	return ttl.AsDuration(), nil
}

func validID(id string) bool { return len(validation.IsDNS1123Subdomain(id)) == 0 }

// termsOf checks a request, and returns the hold that it asks for.
func termsOf(request *headroomv1.CreateHoldRequest) (model.HoldRecord, error) {
	ttl, err := checkTTL(request.GetTtl())
	terms := model.HoldRecord{Hold: &headroomv1.Hold{
		Id:             request.GetId(),
		Owner:          request.GetOwner(),
		IdempotencyKey: request.GetIdempotencyKey(),
		Ttl:            durationpb.New(cmp.Or(ttl, defaultTTL)),
	}}
	err = cmp.Or(err, input.CheckText("owner", terms.GetOwner()), input.CheckText("idempotencyKey", terms.GetIdempotencyKey()))
	if err != nil {
		return terms, err
	}
	for _, named := range holdplaces.HoldsNamed(request.GetRequest()) {
		terms.Id = cmp.Or(terms.GetId(), named)
		if terms.GetId() != named {
			return terms, service.Mark(service.ErrInvalid, fmt.Errorf("id: the hold cannot be both %.60q and %.60q, which a pod names", terms.GetId(), named))
		}
	}
	terms.Id = cmp.Or(terms.GetId(), "h-"+strings.ToLower(rand.Text()[:12]))
	switch {
	case request.GetRequest().GetOptions().GetAt() != "":
		return terms, service.Mark(service.ErrInvalid, errors.New("options.at: room can be held only now"))
	case terms.GetOwner() == "":
		return terms, service.Mark(service.ErrInvalid, errors.New("owner: missing; name whoever answers for the hold"))
	case !validID(terms.GetId()) || strings.HasPrefix(terms.GetId(), holdplaces.BindPrefix):
		return terms, service.Mark(service.ErrInvalid, fmt.Errorf("id: %.60q must be at most 253 lower-case letters, digits, dashes and dots, and not start with %q", terms.GetId(), holdplaces.BindPrefix))
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(request.GetRequest())
	digest := sha256.Sum256(append(encoded, request.GetId()...))
	terms.Digest = digest[:]
	return terms, service.Mark(service.ErrInvalid, err)
}
