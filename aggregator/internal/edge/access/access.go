// Package access says who a caller is, from a token, a client certificate or a service account.
package access

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/headroom/headroom/internal/reload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The roles.
const (
	Reader    = headroomv1.Role_ROLE_READER
	Scheduler = headroomv1.Role_ROLE_SCHEDULER
	Admin     = headroomv1.Role_ROLE_ADMIN
	Node      = headroomv1.Role_ROLE_NODE
)

// AnyNode is the name of a credential that may report every node.
const AnyNode = "*"

// ErrUnknown is wrapped by the errors for a credential that is missing or not accepted.
var ErrUnknown = errors.New("not signed in")

// Caller is the sender of a call.
type Caller struct {
	Name string
	Role headroomv1.Role
	// Anonymous is set where no credentials are asked for. The role is then Admin, and any node may be reported.
	Anonymous bool
}

// Has reports whether the caller may do what a role may.
func (c Caller) Has(role headroomv1.Role) bool {
	if c.Anonymous || c.Role == role {
		return true
	}
	// The other roles are ordered, and each includes those below it. The role Node is outside that order.
	if c.Role == Node || role == Node {
		return false
	}
	return c.Role > role
}

// Reports reports whether the caller may send the reports of a node.
func (c Caller) Reports(node string) bool {
	if c.Anonymous {
		return true
	}
	return c.Role == Node && (c.Name == node || c.Name == AnyNode)
}

// RoleName returns the name by which users know a role, such as "reader".
func RoleName(role headroomv1.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}

func roleNamed(name string) (headroomv1.Role, error) {
	if role := headroomv1.Role_value["ROLE_"+strings.ToUpper(strings.TrimSpace(name))]; role != 0 {
		return headroomv1.Role(role), nil
	}
	return 0, errors.New("the role must be reader, scheduler, admin or node")
}

// Credentials is what a call came with.
type Credentials struct {
	Token string
	// Certificate has been verified, or is nil.
	Certificate *x509.Certificate
}

// Config lists the credentials that a Guard accepts. With none, everyone is let in.
type Config struct {
	TokenFiles []string
	// Certificates is set when the listeners verify client certificates.
	Certificates bool
	// SchedulerCertificateFile is the path of the certificate of the caller "scheduler". The path may be empty.
	SchedulerCertificateFile string
	// ServiceAccounts are ROLE=NAMESPACE/NAME, and need a Reviewer.
	ServiceAccounts []string
	Reviewer        Reviewer
}

// Guard identifies callers by their credentials. It is safe for concurrent use.
type Guard struct {
	// Open is set when the guard asks for no credentials.
	Open bool
	// files are reloaded separately, so that a broken file does not keep another file from revoking a token.
	files    []*reload.Files[tokens]
	accounts *accounts
	// scheduler is nil unless kube-scheduler has a certificate of its own.
	scheduler *reload.Files[*x509.Certificate]
}

// New reads the token files, and follows them from then on.
func New(c Config, log *slog.Logger) (_ *Guard, err error) {
	g := &Guard{Open: len(c.TokenFiles)+len(c.ServiceAccounts) == 0 && !c.Certificates}
	for _, path := range c.TokenFiles {
		parse := func(contents [][]byte) (tokens, error) { return parseTokens(path, contents[0]) }
		file, err := reload.Open(parse, func(err error) { log.Error("keeping the file's earlier tokens", "error", err) }, path)
		if err != nil {
			return nil, err
		}
		for digest, entry := range file.Get() {
			if _, twice := g.listed(digest); twice {
				return nil, fmt.Errorf("%s: line %d: an earlier file has the same token", path, entry.line)
			}
		}
		g.files = append(g.files, file)
	}
	if c.SchedulerCertificateFile != "" {
		g.scheduler, err = followSchedulerCertificate(c.SchedulerCertificateFile, log)
		if err != nil {
			return nil, err
		}
	}
	if len(c.ServiceAccounts) > 0 {
		g.accounts, err = newAccounts(c.ServiceAccounts, c.Reviewer)
	}
	return g, err
}

func (g *Guard) listed(digest Digest) (Caller, bool) {
	for _, file := range g.files {
		entry, known := file.Get()[digest]
		if known {
			return entry.Caller, true
		}
	}
	return Caller{}, false
}

// Identify returns the caller of a call. A token wins over a certificate.
// An error that does not wrap ErrUnknown is temporary, so the call can be tried again.
func (g *Guard) Identify(ctx context.Context, c Credentials) (Caller, error) {
	switch {
	case g.Open:
		return Caller{Name: "anonymous", Role: Admin, Anonymous: true}, nil
	case c.Token == "" && c.Certificate != nil:
		return g.callerOf(c.Certificate)
	case c.Token == "":
		return Caller{}, fmt.Errorf("%w: send a token as 'Authorization: Bearer TOKEN', which the headroom command does with --token-file", ErrUnknown)
	}
	digest := sha256.Sum256([]byte(c.Token))
	if caller, known := g.listed(digest); known {
		return caller, nil
	}
	if g.accounts != nil && strings.Count(c.Token, ".") == 2 {
		return g.accounts.identify(ctx, digest, c.Token)
	}
	return Caller{}, fmt.Errorf("%w: the token is not known", ErrUnknown)
}

func (g *Guard) callerOf(certificate *x509.Certificate) (Caller, error) {
	if g.scheduler != nil && g.scheduler.Get().Equal(certificate) {
		return Caller{Name: "scheduler", Role: Scheduler}, nil
	}
	var found []Caller
	for _, organization := range certificate.Subject.Organization {
		name, ours := strings.CutPrefix(organization, "headroom:")
		if role, err := roleNamed(name); ours && err == nil {
			found = append(found, Caller{Name: certificate.Subject.CommonName, Role: role})
		}
	}
	if len(found) != 1 || checkName(found[0].Name) != nil {
		return Caller{}, fmt.Errorf("%w: the certificate needs a common name, and one organization of the form headroom:ROLE", ErrUnknown)
	}
	return found[0], nil
}
