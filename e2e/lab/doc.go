// Package lab runs unmodified kubelets on made-up hardware, beside a real etcd and kube-apiserver.
//
// No container runs: the runtime, the device plugins and sysfs are fakes. The
// calling program moves into namespaces of its own with Enter, and everything
// that it starts there ends with it. The lab needs Linux and root.
package lab
