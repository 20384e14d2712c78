package main

import (
	"github.com/spf13/pflag"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// registerDrainPermissions adds the flags that accept the losses of a drain. The first two are named as in kubectl drain.
func registerDrainPermissions(flags *pflag.FlagSet) *headroomv1.Permissions {
	permissions := &headroomv1.Permissions{}
	flags.BoolVar(&permissions.Force, "force", false, "allow evicting pods that have no controller, although nothing will recreate them")
	registerLocalData(flags, permissions)
	flags.BoolVar(&permissions.RestartGangs, "restart-gangs", false, "allow evicting a pod of a gang, although the whole gang then stops")
	return permissions
}

// registerMovePermissions adds the flags that let a plan move more pods. limit names the priority that is otherwise the highest.
func registerMovePermissions(flags *pflag.FlagSet, limit string) *headroomv1.Permissions {
	permissions := &headroomv1.Permissions{}
	flags.BoolVar(&permissions.MoveHigherPriority, "move-higher-priority", false, "also move pods whose priority is above "+limit)
	registerLocalData(flags, permissions)
	return permissions
}

func registerLocalData(flags *pflag.FlagSet, permissions *headroomv1.Permissions) {
	flags.BoolVar(&permissions.DeleteEmptydirData, "delete-emptydir-data", false,
		"allow evicting pods with emptyDir or hostPath volumes, although the pods lose that data")
}
