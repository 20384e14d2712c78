{{- if include "headroom.hasPostgres" . }}
{{- $name := print (include "headroom.name" .) "-postgres" }}
{{- $values := .Values.postgres }}
apiVersion: v1
kind: Service
metadata:
  {{- include "headroom.metadata" (list . "postgres" "-postgres") | nindent 2 }}
spec:
  selector:
    {{- include "headroom.selector" (list . "postgres") | nindent 4 }}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "headroom.metadata" (list . "postgres" "-postgres") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels:
      {{- include "headroom.selector" (list . "postgres") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* Without the chart's version, an upgrade of Headroom does not restart Postgres. */}}
        {{- include "headroom.selector" (list . "postgres") | nindent 8 }}
    spec:
      {{- include "headroom.pod" (list . .Values.aggregator) | nindent 6 }}
      {{- /* 999 is the user "postgres" of the image. */}}
      {{- include "headroom.nonRoot" (list . (dict "runAsUser" 999 "runAsGroup" 999 "fsGroup" 999)) | nindent 6 }}
      {{- if not (or $values.storageClass (include "headroom.isOpenShift" .)) }}
      initContainers:
        # A hostPath volume belongs to root, and fsGroup does not apply to it, so Postgres could not write there.
        - name: make-volume-writable
          image: {{ quote $values.image }}
          {{- $container := include "headroom.container" $values.resources | fromYaml }}
          {{- $_ := set $container.securityContext "runAsUser" 0 }}
          {{- $_ := set $container.securityContext "runAsNonRoot" false }}
          {{- toYaml $container | nindent 10 }}
          command: [/bin/sh, -c, '[ "$(stat -c %u:%g /data)" != 0:0 ] || chmod 1777 /data']
          volumeMounts:
            - {name: data, mountPath: /data}
      {{- end }}
      containers:
        - name: postgres
          image: {{ quote $values.image }}
          {{- include "headroom.container" $values.resources | nindent 10 }}
          command: [/bin/sh, -c, {{ .Files.Get "files/start-postgres.sh" | quote }}, start-postgres]
          args: {{ toJson $values.extraArgs }}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            tcpSocket: {port: postgres}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /etc/headroom/postgres, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ $name }}}
        - name: secret
          secret: {secretName: {{ $name }}, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
        - name: shared-memory
          emptyDir: {medium: Memory}
{{- end }}
