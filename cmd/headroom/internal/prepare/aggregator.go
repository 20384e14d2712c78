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

// AggregatorPlan says which of the aggregator's credentials to generate.
type AggregatorPlan struct {
	// MakeCA asks for a CA in the Secret NAME-ca. Without it, clients trust GivenCA, which is
	// empty for a public CA.
	MakeCA  bool
	GivenCA string
	// CertificateNames, unless empty, asks for a certificate of that CA in the Secret NAME-tls.
	CertificateNames []string
	// MakeTokens asks for the Secret NAME-tokens.
	MakeTokens bool

	// SchedulerConfig, unless empty, goes into the Secret NAME-scheduler, with the CA in place of caPlaceholder.
	SchedulerConfig string
	// MakeSchedulerCertificate asks for a client certificate in that Secret too.
	MakeSchedulerCertificate bool
}

const caPlaceholder = "CA_IN_BASE64"

func (r *release) prepareAggregator(ctx context.Context) (err error) {
	plan := r.Aggregator
	ca := []byte(plan.GivenCA)
	if plan.MakeCA {
		ca, err = r.prepareCA(ctx)
		if err != nil {
			return err
		}
	}
	if plan.MakeTokens {
		if err := r.prepareTokens(ctx); err != nil {
			return err
		}
	}

	// The certificates go into a ConfigMap. If exporters mounted them from the CA's Secret, every node could read the CA's key.
	public := &corev1.ConfigMap{ObjectMeta: r.metadata(r.Name + "-ca"), Data: map[string]string{"ca.crt": string(ca)}}
	if plan.SchedulerConfig != "" {
		certificate, err := r.prepareScheduler(ctx, ca)
		if err != nil {
			return err
		}
		public.Data["scheduler.crt"] = string(certificate)
	}
	return r.write(ctx, "configmaps", public.Name, public)
}

// prepareCA returns the CA's certificate in PEM. It also issues the aggregator's certificate from that CA.
func (r *release) prepareCA(ctx context.Context) ([]byte, error) {
	data, err := r.updateSecret(ctx, r.Name+"-ca", func(data secretData) error { return issueIfMissing(data, caTemplate()) })
	names := r.Aggregator.CertificateNames
	if err != nil || len(names) == 0 {
		return data[certificateKey], err
	}

	ca, err := keyPairOf(data)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s-ca: %w", r.Name, err)
	}
	_, err = r.updateSecret(ctx, r.Name+"-tls", func(data secretData) error {
		if isIssuedFor(data, names, ca.Leaf) {
			return nil
		}
		return issue(data, serverTemplate(names), &ca)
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

// prepareScheduler returns the scheduler's certificate in PEM. The certificate is self-signed, since the aggregator trusts exactly that certificate.
func (r *release) prepareScheduler(ctx context.Context, ca []byte) ([]byte, error) {
	data, err := r.updateSecret(ctx, r.Name+"-scheduler", func(data secretData) error {
		config := strings.ReplaceAll(r.Aggregator.SchedulerConfig, caPlaceholder, base64.StdEncoding.EncodeToString(ca))
		data["config.yaml"] = []byte(config)
		if !r.Aggregator.MakeSchedulerCertificate {
			return nil
		}
		return issueIfMissing(data, clientTemplate("scheduler"))
	})
	return data[certificateKey], err
}
