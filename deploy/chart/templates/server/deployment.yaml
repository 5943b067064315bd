apiVersion: apps/v1
kind: Deployment
metadata:
  name: pvc-tether
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: pvc-tether
  strategy:
    rollingUpdate:
      {{- /* On the host's network, an extra pod may find no node with its ports free. */}}
      maxSurge: {{ ternary 0 1 .Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pvc-tether
        # A sidecar would intercept the API server's TLS.
        sidecar.istio.io/inject: "false"
        {{- with omit (merge (dict) (default dict .Values.podLabels) (default dict .Values.commonLabels)) "app.kubernetes.io/name" "sidecar.istio.io/inject" }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: pvc-tether
      # No runAsUser: the image's user is not root, and OpenShift assigns its own.
      {{- $pod := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- mergeOverwrite $pod (default dict .Values.podSecurityContext) | toYaml | nindent 8 }}
      {{- range $key := list "hostNetwork" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if eq .Values.certificates.mode "cert-manager" }}
      volumes:
        - name: certs
          secret:
            secretName: pvc-tether-tls
      {{- end }}
      containers:
        - name: pvc-tether
          # "make deploy IMAGE=…" replaces this.
          image: {{ printf "%s:%s@%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) (default "" .Values.image.digest) | trimSuffix "@" | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --webhook-bind-address=:{{ .Values.ports.webhook }}
            - --metrics-bind-address=:{{ .Values.ports.metrics }}
            - --health-probe-bind-address=:{{ .Values.ports.probes }}
            {{- if eq .Values.certificates.mode "cert-manager" }}
            - --cert-dir=/certs
            {{- end }}
            {{- if .Values.namespaceMetrics }}
            - --namespace-metrics
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if eq .Values.certificates.mode "cert-manager" }}
          volumeMounts:
            - name: certs
              mountPath: /certs
              readOnly: true
          {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # kustomize keeps this in step with a namePrefix.
            - name: WEBHOOK_CONFIGURATION
              value: pvc-tether
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
            # Most of the heap is long-lived, so the default of 100 would nearly double it.
            - name: GOGC
              value: "40"
            # Give up a silent connection to the API server within 10 s. The default is 45 s.
            - name: HTTP2_READ_IDLE_TIMEOUT_SECONDS
              value: "4"
            - name: HTTP2_PING_TIMEOUT_SECONDS
              value: "5"
          ports:
            - name: webhook
              containerPort: {{ .Values.ports.webhook }}
            - name: metrics
              containerPort: {{ .Values.ports.metrics }}
            - name: probes
              containerPort: {{ .Values.ports.probes }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            periodSeconds: 10
            timeoutSeconds: 5
          # See docs/performance.md for larger clusters.
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- $container := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{- mergeOverwrite $container (default dict .Values.securityContext) | toYaml | nindent 12 }}
