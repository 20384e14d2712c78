package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// cluster knows tokens of the form ACCOUNT.AUDIENCE.NODE.
type cluster struct {
	reviews int
	fault   error
	revoked bool
}

func (c *cluster) Review(_ context.Context, token, audience string) (user, node string, _ error) {
	parts := strings.Split(token, ".")
	c.reviews++
	if parts[1] != audience || c.revoked {
		return "", "", c.fault
	}
	return "system:serviceaccount:ns:" + parts[0], parts[2], c.fault
}

func guardOf(t *testing.T, c *cluster) func(token string) string {
	g, err := New(Config{ServiceAccounts: []string{"node=ns/exporter", "reader=ns/prometheus", "admin=ns/ops"}, Reviewer: c}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	return func(token string) string {
		caller, err := g.Identify(t.Context(), Credentials{Token: token})
		if err != nil {
			return fmt.Sprint(errors.Is(err, ErrUnknown), " ", err)
		}
		return RoleName(caller.Role) + " " + caller.Name
	}
}

func TestServiceAccounts(t *testing.T) {
	identify := guardOf(t, &cluster{})
	for token, want := range map[string]string{
		"exporter.headroom.n1": "node n1", "exporter.headroom.": "bound to no node", "exporter.headroom.*": "bound to no node", "exporter..n1": "needs a token with the audience",
		"ops.headroom.": "admin system:serviceaccount:ns:ops", "ops..": "needs a token with the audience", "ops.vault.": "does not accept",
		"prometheus..": "reader", "other.headroom.": "has no role", "plain": "not known",
	} {
		if got := identify(token); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", token, got, want)
		}
	}
}

func TestReviewStandsForMinutesAndForAnHourOfAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{}
		identify := guardOf(t, c)
		after := func(wait time.Duration, want string) {
			t.Helper()
			time.Sleep(wait)
			if !strings.HasPrefix(identify("exporter.headroom.n1"), want) {
				t.Errorf("after %v: got %q, want %q", wait, identify("exporter.headroom.n1"), want)
			}
		}
		after(0, "node")
		after(4*time.Minute, "node")
		if c.reviews != 1 {
			t.Errorf("%d reviews", c.reviews)
		}
		c.fault = errors.New("away")
		after(50*time.Minute, "node")
		after(0, "node")
		if c.reviews != 2 {
			t.Errorf("a cluster that is away was asked again at once: %d reviews", c.reviews)
		}
		after(10*time.Minute, "false the token could not be reviewed")
		c.fault = nil
		after(0, "node")
		c.revoked = true
		after(5*time.Minute, "true not signed in")
	})
}
