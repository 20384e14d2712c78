package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
)

const nodeNameKey = "authentication.kubernetes.io/node-name"

// Review implements access.Reviewer.
func (c *Cluster) Review(ctx context.Context, token, audience string) (user, node string, _ error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if audience != "" {
		review.Spec.Audiences = []string{audience}
	}
	review.APIVersion = authenticationv1.SchemeGroupVersion.String()
	review.Kind = "TokenReview"
	body, _ := json.Marshal(review) // These types always encode.
	text, err := c.rest.Post().
		AbsPath("/apis", review.APIVersion, "tokenreviews").
		SetHeader("Content-Type", "application/json").
		Body(body).
		Do(ctx).
		Raw()
	if err != nil {
		reviews := authenticationv1.SchemeGroupVersion.WithResource("tokenreviews").GroupResource()
		fault, fix := describeError(err, permissionTo(reviews, "create"))
		return "", "", errors.New(fault + "; " + fix)
	}
	if err := json.Unmarshal(text, review); err != nil {
		return "", "", err
	}
	status := review.Status
	// An authenticator that knows nothing of audiences accepts a token whatever it is meant for.
	rightAudience := audience == "" || slices.Contains(status.Audiences, audience)
	if status.Authenticated && rightAudience {
		user = status.User.Username
		if len(status.User.Extra[nodeNameKey]) == 1 {
			node = status.User.Extra[nodeNameKey][0]
		}
	}
	return user, node, nil
}
