#!/bin/sh
# Prints the krew manifest of the kubectl plugin.
# Usage: krew-manifest.sh VERSION URL_OF_THE_ARCHIVES ARCHIVE...
set -eu
version=$1
url=$2
shift 2

cat <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: headroom
spec:
  version: v$version
  homepage: https://github.com/headroom/headroom
  shortDescription: See where a workload would really start
  description: |
    Shows who has which CPUs, memory and devices on which NUMA node, and predicts
    where the scheduler and the kubelets would start a workload.
  platforms:
EOF

for archive in "$@"; do
	name=$(basename "$archive")
	platform=${name#kubectl-headroom-}
	platform=${platform%.tar.gz}
	cat <<EOF
    - selector:
        matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
      uri: $url/$name
      sha256: $(shasum -a 256 "$archive" | cut -d' ' -f1)
      bin: kubectl-headroom
EOF
done
