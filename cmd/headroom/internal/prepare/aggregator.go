package prepare

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// AggregatorPlan says which of the aggregator's credentials the release makes.
type AggregatorPlan struct {
	// MakeAuthority asks for an authority in the Secret NAME-ca. Without it, clients trust GivenAuthority, which is
	// empty for a public authority.
	MakeAuthority  bool
	GivenAuthority string
	// CertificateNames, unless empty, asks for a certificate of that authority in the Secret NAME-tls.
	CertificateNames []string
	// MakeTokens asks for the Secret NAME-tokens.
	MakeTokens bool

	// SchedulerConfig, unless empty, goes into the Secret NAME-scheduler, with the authority in place of authorityPlaceholder.
	SchedulerConfig string
	// MakeSchedulerCertificate asks for a client certificate in that Secret too.
	MakeSchedulerCertificate bool
}

const authorityPlaceholder = "AUTHORITY_IN_BASE64"

func (r *release) prepareAggregator(ctx context.Context) (err error) {
	plan := r.Aggregator
	authority := []byte(plan.GivenAuthority)
	if plan.MakeAuthority {
		authority, err = r.prepareAuthority(ctx)
		if err != nil {
			return err
		}
	}
	if plan.MakeTokens {
		if err := r.prepareTokens(ctx); err != nil {
			return err
		}
	}

	// These are not keys of a Secret, since every node may read all of a Secret that its exporter mounts.
	public := &corev1.ConfigMap{ObjectMeta: r.metadata(r.Name + "-ca"), Data: map[string]string{"ca.crt": string(authority)}}
	if plan.SchedulerConfig != "" {
		certificate, err := r.prepareScheduler(ctx, authority)
		if err != nil {
			return err
		}
		public.Data["scheduler.crt"] = string(certificate)
	}
	return r.write(ctx, "configmaps", public.Name, public)
}

// prepareAuthority returns the authority's certificate in PEM. It also has that authority issue the aggregator's.
func (r *release) prepareAuthority(ctx context.Context) ([]byte, error) {
	data, err := r.updateSecret(ctx, r.Name+"-ca", func(data secretData) error { return issueIfMissing(data, authorityTemplate()) })
	names := r.Aggregator.CertificateNames
	if err != nil || len(names) == 0 {
		return data[certificateKey], err
	}

	authority, err := keyPairOf(data)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s-ca: %w", r.Name, err)
	}
	_, err = r.updateSecret(ctx, r.Name+"-tls", func(data secretData) error {
		if isIssuedFor(data, names, authority.Leaf) {
			return nil
		}
		return issue(data, serverTemplate(names), &authority)
	})
	return data[certificateKey], err
}

func (r *release) prepareTokens(ctx context.Context) error {
	_, err := r.updateSecret(ctx, r.Name+"-tokens", func(data secretData) (err error) {
		var entries []map[string]string
		for _, role := range []string{"admin", "reader", "scheduler"} {
			if len(data[role]) == 0 {
				data[role] = []byte(rand.Text())
			}
			entries = append(entries, map[string]string{"name": role, "role": role, "token": string(data[role])})
		}
		data["tokens.yaml"], err = yaml.Marshal(map[string]any{"tokens": entries})
		return err
	})
	return err
}

// prepareScheduler returns the scheduler's certificate in PEM. The aggregator trusts that one certificate, so no authority signs it.
func (r *release) prepareScheduler(ctx context.Context, authority []byte) ([]byte, error) {
	data, err := r.updateSecret(ctx, r.Name+"-scheduler", func(data secretData) error {
		config := strings.ReplaceAll(r.Aggregator.SchedulerConfig, authorityPlaceholder, base64.StdEncoding.EncodeToString(authority))
		data["config.yaml"] = []byte(config)
		if !r.Aggregator.MakeSchedulerCertificate {
			return nil
		}
		return issueIfMissing(data, clientTemplate("scheduler"))
	})
	return data[certificateKey], err
}
