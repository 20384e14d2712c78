{{- /* These are templates, because Helm does not upgrade what is in a chart's folder crds. */ -}}
{{- if and .Values.crds.enabled .Values.aggregator.enabled }}
{{- $status := .Files.Get "files/crd-status.yaml" | fromYaml }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $kind := $.Files.Get $path | fromYaml }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $kind.plural }}.headroom.dev
  labels:
    {{- include "headroom.labels" (list $ "crds" dict) | nindent 4 }}
  annotations:
    # Deleting a CRD would delete all of its objects.
    helm.sh/resource-policy: keep
spec:
  group: headroom.dev
  scope: Cluster
  names: {kind: {{ $kind.kind }}, plural: {{ $kind.plural }}, categories: [headroom]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        {{- concat $kind.columns $status.columns | toYaml | nindent 8 }}
      schema:
        openAPIV3Schema:
          description: {{ quote $kind.description }}
          type: object
          required: [spec]
          properties:
            spec:
              {{- toYaml $kind.spec | nindent 14 }}
            status:
              type: object
              properties:
                {{- merge (dict) $status.properties ($kind.status | default dict) | toYaml | nindent 16 }}
{{- end }}
{{- end }}
