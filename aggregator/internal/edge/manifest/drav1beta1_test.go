package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
)

func TestV1beta1ClaimsReadLikeV1(t *testing.T) {
	const (
		exact        = "deviceClassName: gpu, count: 2, selectors: [{cel: {expression: 'true'}}]"
		alternatives = "firstAvailable: [{name: big, deviceClassName: gpu}]"
		beta         = "devices: {requests: [{name: a, " + exact + "}, {name: b, deviceClassName: '', " + alternatives + "}]}"
		v1           = "devices: {requests: [{name: a, exactly: {" + exact + "}}, {name: b, " + alternatives + "}]}"
	)
	claimAndTemplate := func(apiVersion, spec string) []byte {
		return []byte(object(apiVersion, "ResourceClaim", spec) + "\n---\n" + object(apiVersion, "ResourceClaimTemplate", "spec: {"+spec+"}"))
	}
	want, _, err := Request(claimAndTemplate("resource.k8s.io/v1", v1), "f")
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := Request(claimAndTemplate("resource.k8s.io/v1beta1", beta), "f")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestV1beta1ErrorNamesTheFieldOfTheFile(t *testing.T) {
	claim := object("resource.k8s.io/v1beta1", "ResourceClaim", "devices: {requests: [{name: a, deviceClassName: gpu, count: two}]}")
	_, _, err := Request([]byte(claim), "f")
	wantBadInput(t, err, "(ResourceClaim w): spec.devices.requests[0].count: must be a whole number")
}
