package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file has the sentences of the API server's rules.

func objectName(kind, namespace, name string) string {
	if namespace == "" {
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}

func admissionCause(c reason.Cause) string {
	switch c := c.(type) {
	case reason.ObjectDoesNotExist:
		return "the cluster has no " + objectName(c.Kind, c.Namespace, c.Name)
	case reason.NamespaceTerminating:
		return "namespace " + c.Namespace + " is being deleted"
	case reason.OutsideLimitRange:
		return outsideLimitRange(c)
	case reason.DefaultLimitTooLow:
		return fmt.Sprintf("container %s requests %s of %s, and a LimitRange gives it a limit of %s", c.Container, c.Request, c.Resource, c.Limit)
	case reason.DefaultsExceedPodResources:
		return "with a LimitRange's defaults, the containers request more than the pod's own resources"
	case reason.FieldConflictsWithClass:
		if c.Class == "" {
			return fmt.Sprintf("the API server refuses a pod that sets %s without a %s", c.Field, c.Kind)
		}
		return fmt.Sprintf("the pod's %s conflicts with that of %s %s", c.Field, c.Kind, c.Class)
	case rules.QuotaNeedsAmount:
		return fmt.Sprintf("ResourceQuota %s counts %s, and container %s does not set it", c.Quota, c.Resource, c.Container)
	case rules.QuotaExceeded:
		format := func(n int64) string { return amount.Format(c.Unit, n) }
		left := format(max(0, c.Hard-c.Used))
		return fmt.Sprintf("needs %s of %s, and ResourceQuota %s has %s of %s left", format(c.Need), c.Resource, c.Quota, left, format(c.Hard))
	}
	return ""
}

var limitSubjects = map[string]string{"Container": "container", "Pod": "pod", "PersistentVolumeClaim": "claim"}

func outsideLimitRange(c reason.OutsideLimitRange) string {
	subject := limitSubjects[c.Subject]
	bound := fmt.Sprintf("LimitRange %s has a %s of %s for the %s of a %s", c.LimitRange, c.Bound, c.Allowed, c.Resource, subject)
	switch {
	case c.Asked != "":
		return fmt.Sprintf("%s, and %s has %s", bound, c.Name, c.Asked)
	case c.Bound == reason.LimitMin:
		return fmt.Sprintf("%s, and %s sets no request", bound, c.Name)
	case c.Bound == reason.LimitMax:
		return fmt.Sprintf("%s, and %s sets no limit", bound, c.Name)
	}
	return fmt.Sprintf("%s, and %s lacks a request or a limit", bound, c.Name)
}

func admissionDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case reason.ObjectNotGiven:
		if d.Name == "" {
			return "its volume depends on a " + d.Kind + ", and none was given"
		}
		return objectName(d.Kind, d.Namespace, d.Name) + " was not given"
	case reason.KindOutdated:
		return "it depends on a " + d.Kind + ", and the watch of that kind has failed"
	case reason.LimitRangesDisagree:
		return fmt.Sprintf("LimitRanges %s and %s have different defaults for %s, and the API server may apply either", d.First, d.Second, d.Resource)
	case reason.SchedulingGated:
		return "the scheduler ignores it until its scheduling gates are removed: " + strings.Join(d.Gates.Items(), ", ")
	case rules.QuotaMayRefuseObject:
		return fmt.Sprintf("ResourceQuota %s allows %d of %s, which is too few unless the workload's objects exist already", d.Quota, d.Hard, d.Resource)
	case rules.QuotaUseNotKept:
		return "history does not tell how much of ResourceQuota " + d.Quota + " was used"
	}
	return ""
}
