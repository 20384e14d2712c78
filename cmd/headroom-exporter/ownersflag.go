package main

import (
	"errors"
	"strconv"

	"github.com/headroom/headroom/exporter"
)

// ownersFlag is --owner-metrics. It also works as a switch between all and none.
type ownersFlag struct{ options *exporter.Options }

func (ownersFlag) Type() string { return "string" }

func (f ownersFlag) String() string {
	switch {
	case f.options.OmitOwners:
		return "none"
	case f.options.AllOwners:
		return "all"
	}
	return "exclusive"
}

func (f ownersFlag) Set(value string) error {
	if on, err := strconv.ParseBool(value); err == nil {
		f.options.AllOwners = on
		f.options.OmitOwners = !on
		return nil
	}
	f.options.AllOwners = value == "all"
	f.options.OmitOwners = value == "none"
	if f.String() != value {
		return errors.New("want exclusive, all or none")
	}
	return nil
}
