package manifest

import (
	"fmt"
	"strings"
	"testing"
)

// kubeflowJob takes each role as "ROLE: REPLICAS".
func kubeflowJob(kind, prefix, fields string, roles ...string) string {
	var specs []string
	for _, role := range roles {
		name, replicas, _ := strings.Cut(role, ": ")
		specs = append(specs, fmt.Sprintf("%s: {replicas: %s, template: %s}", name, replicas, appTemplate))
	}
	return object("kubeflow.org/v1", kind, fields+prefix+"ReplicaSpecs: {"+strings.Join(specs, ", ")+"}")
}

func TestKubeflow(t *testing.T) {
	pytorch := func(master, worker string) string {
		return object("kubeflow.org/v1", "PyTorchJob", "pytorchReplicaSpecs: {Master: {template: "+master+"}, Worker: {replicas: 4, template: "+worker+"}}")
	}
	inOneGroup := annotated("app", required, "group-name: g")
	runKindCases(t, map[string]kindCase{
		"workers wait for a master in an init container": {
			file:       kubeflowJob("PyTorchJob", "pytorch", "", "Master: 1", "Worker: 3"),
			want:       []string{"gang: w-master x1 + w-worker x3"},
			containers: map[string][]string{"w-master": {"app"}, "w-worker": {"init-pytorch cpu=50m/100m memory=10Mi/20Mi", "app"}},
		},
		"a minimum never drops the master": {
			file: kubeflowJob("PyTorchJob", "pytorch", "runPolicy: {schedulingPolicy: {minAvailable: 2}}, ", "Master: 1", "Worker: 3"),
			want: []string{"gang: w-master x1 + w-worker x3 (1 to 3 by 1)"},
		},
		"a range that is backwards": {
			file: kubeflowJob("PyTorchJob", "pytorch", "elasticPolicy: {minReplicas: 4, maxReplicas: 2}, ", "Worker: 4"),
			err:  "spec.elasticPolicy.minReplicas: 4 is above",
		},
		"elastic workers": {
			file:       kubeflowJob("PyTorchJob", "pytorch", "elasticPolicy: {minReplicas: 2, maxReplicas: 8}, ", "Worker: 4"),
			want:       []string{"gang: w-worker x4 (2 to 8 by 1)"},
			containers: map[string][]string{"w-worker": {"app"}},
		},
		"each template has its own level": {
			file: pytorch(appTemplate, annotated("app", required)),
			want: []string{"group w, min 0: w-master x1", "group w, min 0: w-worker x4 in rack"},
		},
		"a group name shares the level": {file: pytorch(inOneGroup, inOneGroup), want: []string{"gang: w-master x1 + w-worker x4 in rack"}},
		"minAvailable and a queue": {
			file: kubeflowJob("JAXJob", "jax", "runPolicy: {schedulingPolicy: {minAvailable: 3, queue: q}}, ", "Worker: 4"),
			want: []string{"gang: w-worker x4 (3 to 4 by 1) ? the capacity of Volcano queue q"},
		},
		"XGBoost": {file: kubeflowJob("XGBoostJob", "xgb", "", "Master: null", "Worker: 2"), want: []string{"gang: w-master x1 + w-worker x2"}},
		"Paddle":  {file: kubeflowJob("PaddleJob", "paddle", "", "Worker: 2"), want: []string{"gang: w-worker x2"}},
		"an MPIJob has no workers by default": {
			file:       kubeflowJob("MPIJob", "mpi", "", "Launcher: 1", "Worker: null"),
			want:       []string{"gang: w-launcher x1"},
			containers: map[string][]string{"w-launcher": {"kubectl-delivery cpu=100m/100m ephemeral-storage=5Gi/5Gi memory=512Mi/512Mi", "app"}},
		},
		"a notebook":  {file: object("kubeflow.org/v1", "Notebook", "template: "+appTemplate), want: []string{"w x1"}},
		"no launcher": {file: kubeflowJob("MPIJob", "mpi", "", "Worker: 2"), err: "(MPIJob w): spec.mpiReplicaSpecs.Launcher.template: missing"},
		"no roles":    {file: kubeflowJob("TFJob", "tf", ""), err: "spec.tfReplicaSpecs: needs at least one pod template"},
		"negative":    {file: kubeflowJob("TFJob", "tf", "", "PS: -1"), err: "spec.tfReplicaSpecs.PS.replicas: -1 is negative"},
	})
}
