package values_test

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestSecretLookingFindsSecrets(t *testing.T) {
	const pem = `-----BEGIN RSA PRIVATE KEY-----`
	for text, want := range map[string]string{
		`{"auth":{"username":"app","password":"hunter2"},"adminPassword":123456}`: "adminPassword auth.password",
		`{"datadog":{"apiKey":"abc","APIKey":"abc","site":"eu"}}`:                 "datadog.APIKey datadog.apiKey",
		`{"aws":{"accessKeyId":"id","secretAccessKey":"abc"}}`:                    "aws.secretAccessKey",
		`{"oidc":{"clientID":"a","clientSecret":"abc"}}`:                          "oidc.clientSecret",
		`{"minio":{"accessKey":"a","secretKey":"abc","existingSecret":""}}`:       "minio.secretKey",
		`{"webhook":{"secret":"Zk9!x"},"hook":{"secret":"0123456789abcdef0123"}}`: "hook.secret webhook.secret",
		`{"env":{"CF_API_TOKEN":"abc","PGPASSWORD":"abc","TZ":"UTC"}}`:            "env.CF_API_TOKEN env.PGPASSWORD",
		`{"env":[{"name":"TZ","value":"UTC"},{"name":"DB_PASS","value":"abc"}]}`:  "env",
		`{"users":[{"name":"a","password":"abc"}]}`:                               "users",
		`{"extraArgs":["--verbose","--api-token=abc"]}`:                           "extraArgs",
		`{"grafana.ini":{"security":{"admin_password":"abc"}}}`:                   `grafana\.ini.security.admin_password`,
		`{"database":"postgres://app:abc@db/app"}`:                                "database",
		`{"database":"Server=db;User=app;Password=abc;"}`:                         "database",
		`{"config":"smtp:\n  host: mail\n  auth_password: \"abc\"\n"}`:            "config",
		`{"credentials":{"secretContents":{"cloud":"abc"}}}`:                      "credentials.secretContents.cloud",
		`{"extraObjects":[{"kind":"Secret","data":{"a":"YWJj"}}]}`:                "extraObjects",
		`{"tls":{"crt":"-----BEGIN CERTIFICATE-----","key":"` + pem + `"}}`:       "tls.key",
		`{"key":"` + base64.StdEncoding.EncodeToString([]byte(pem)) + `"}`:        "key",
	} {
		if got := strings.Join(parse(t, text).SecretLooking(), " "); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestSecretLookingPassesNamesAndReferences(t *testing.T) {
	for _, text := range []string{
		`{"existingSecret":"db","secretName":"db","tokenPath":"/run/token","passwordFile":"p.txt","passwordKey":"password"}`,
		`{"existingSecretPasswordKey":"password","existingSecretKey":"key","existingClientSecret":"oidc"}`,
		`{"imagePullSecret":"pull","imagePullSecrets":[{"name":"pull"}],"tls":{"secret":"kube-system/web-tls"},"credentials":"aws"}`,
		`{"auth":{"secretName":"db","secretKey":"password"},"secretKeys":{"adminPassword":"admin-password"}}`,
		`{"env":[{"name":"DB_PASSWORD","valueFrom":{"secretKeyRef":{"name":"db","key":"password"}}}]}`,
		`{"password":"","token":null,"automountServiceAccountToken":true,"usePassword":"true","maxToken":4096}`,
		`{"password":"${PASSWORD}","token":"$(TOKEN)","apiKey":"{{ .Values.key }}","clientSecret":"$oidc.clientSecret"}`,
		`{"privateKey":"/etc/tls/tls.key","tokenUrl":"https://login.example/token","proxyPass":"backend"}`,
		`{"tolerations":[{"key":"dedicated","value":"infra"}],"topologyKey":"kubernetes.io/hostname","publicKey":"ssh-ed25519 AAAA"}`,
		`{"database":"postgres://app:$(PASSWORD)@db:5432/app","image":"registry.example:5000/app@sha256:abc"}`,
		`{"config":"password_file: /etc/p\npassword: {{ .Values.p }}\ntoken: ${TOKEN}\n","note":"Password: ask the team for it"}`,
		`{"args":["--tls-secret=web-tls","--token-file=/run/token"],"annotations":{"nginx.ingress.kubernetes.io/auth-secret":"basic"}}`,
	} {
		if got := parse(t, text).SecretLooking(); len(got) > 0 {
			t.Errorf("%s gives %q", text, got)
		}
	}
}
