apiVersion: v2
name: headroom
description: NUMA-aware capacity and placement advice for Kubernetes
type: application
version: 0.1.0
appVersion: "0.1.0"
# Older service account tokens do not name their node.
kubeVersion: ">=1.30.0-0"
keywords: [numa, capacity, scheduling, gpu]
