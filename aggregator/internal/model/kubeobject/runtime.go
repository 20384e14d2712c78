package kubeobject

// Runtime is an object that holds the pod templates of the workloads that name it.
// Only the reader of manifests understands its spec.
type Runtime struct {
	Meta
	// Spec is the object's spec, as JSON.
	Spec []byte
}

// TrainingRuntime has the templates of the TrainJobs of its namespace.
type TrainingRuntime struct{ Runtime }

// Kind implements Object.
func (*TrainingRuntime) Kind() string { return "TrainingRuntime" }

// ClusterTrainingRuntime has the templates of TrainJobs in any namespace.
type ClusterTrainingRuntime struct{ Runtime }

// Kind implements Object.
func (*ClusterTrainingRuntime) Kind() string { return "ClusterTrainingRuntime" }

// ServingRuntime has the model server of the InferenceServices of its namespace.
type ServingRuntime struct{ Runtime }

// Kind implements Object.
func (*ServingRuntime) Kind() string { return "ServingRuntime" }

// ClusterServingRuntime has the model server of InferenceServices in any namespace.
type ClusterServingRuntime struct{ Runtime }

// Kind implements Object.
func (*ClusterServingRuntime) Kind() string { return "ClusterServingRuntime" }
