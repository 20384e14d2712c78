// Package headroomv1 is Headroom's API: its messages and gRPC services.
package headroomv1
