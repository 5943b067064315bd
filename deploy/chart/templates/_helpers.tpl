{{/* "helm upgrade --reuse-values" leaves out the values that an older chart lacked, so the templates hold their defaults. */}}

{{- define "pvc-tether.labels" -}}
app.kubernetes.io/name: pvc-tether
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- with omit (default dict .Values.commonLabels) "app.kubernetes.io/name" "app.kubernetes.io/managed-by" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "pvc-tether.isOurAccount" -}}
>-
        (request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:pvc-tether' ||
        request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*pvc-tether') &&
        authorizer.group('').resource('persistentvolumeclaims').check('patch').allowed()) &&
        !authorizer.group('admissionregistration.k8s.io').resource('validatingadmissionpolicies').check('delete').allowed()
{{- end }}
