{{- if eq .Values.certificates.mode "cert-manager" }}
# A long-lived CA signs the serving certificate, so that renewing the latter
# leaves caBundle alone. A self-signed one would be untrusted for a moment at each renewal.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: pvc-tether-self-signed
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: pvc-tether-root
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  isCA: true
  commonName: pvc-tether-root
  secretName: pvc-tether-root
  duration: 87600h
  issuerRef:
    name: pvc-tether-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: pvc-tether
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  ca:
    secretName: pvc-tether-root
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: pvc-tether
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "pvc-tether.labels" $ | nindent 4 }}
spec:
  secretName: pvc-tether-tls
  dnsNames:
    - pvc-tether.{{ $.Release.Namespace }}.svc
  issuerRef:
    name: pvc-tether
{{- end }}
