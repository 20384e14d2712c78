package collector

import "time"

// SetSourceTimeout spares a test of a hung source the usual wait.
func (c *Collector) SetSourceTimeout(timeout time.Duration) { c.gatherer.Timeout = timeout }

// SkipFollowUps leaves Watch only its notifications, so that no timer can pass for one.
func (c *Collector) SkipFollowUps() { c.leastFollowUp = idlePoll }
