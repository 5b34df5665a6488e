package registry

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestOnlyTheLoginsOfASourceAreSent(t *testing.T) {
	secret := &corev1.Secret{Data: map[string][]byte{"note": []byte("private"), corev1.DockerConfigJsonKey: []byte(`{"auths": {
		"registry.example": {"auth": "YTph"}, "https://registry.example/team": {"auth": "Yjpi"}, "registry.example.org": {"auth": "Yzpj"},
		"https://index.docker.io/v1/": {"auth": "ZDpk"}}}`)}}
	for source, want := range map[v1alpha1.ChartSource][]string{
		{Chart: "oci://registry.example/charts/hello"}:                  {"registry.example"},
		{Chart: "oci://registry.example/team/hello"}:                    {"https://registry.example/team"},
		{Chart: "oci://registry-1.docker.io/team/hello"}:                {"https://index.docker.io/v1/"},
		{Chart: "oci://other.example/hello"}:                            nil,
		{Chart: "hello", Repository: "https://registry.example/charts"}: {"https://registry.example/team", "registry.example"},
	} {
		entries, err := PullEntriesOf(secret, source)
		if err == nil {
			_, err = entries.Credentials()
		}
		var file struct{ Auths dockerAuths }
		if config := entries[corev1.DockerConfigJsonKey]; err == nil && config != nil {
			err = json.Unmarshal(config, &file)
		}
		if got := slices.Sorted(maps.Keys(file.Auths)); err != nil || !slices.Equal(got, want) || entries["note"] != nil {
			t.Errorf("%+v: got the logins %q among %d entries, %v", source, got, len(entries), err)
		}
		for key, auth := range file.Auths {
			if auth.Password == "" {
				t.Errorf("%s has lost its password", key)
			}
		}
	}
}
