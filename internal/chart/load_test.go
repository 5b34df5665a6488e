package chart

import (
	"strings"
	"testing"
)

const helloChart = "apiVersion: v2\nname: hello\nversion: 1.0.0\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func packed(t *testing.T, content files) []byte {
	t.Helper()
	archive, err := content.archive("hello")
	must(t, err)
	return archive
}

func TestLoadRefusesEveryTruncation(t *testing.T) {
	archive := packed(t, files{chartFile: []byte(helloChart), "templates/a.yaml": []byte("kind: A")})
	_, err := Load(archive)
	must(t, err)
	for length := 2; length < len(archive); length++ {
		_, err := Load(archive[:length])
		wantError(t, err, "cut short")
	}
}

func TestLoadAcceptsPadding(t *testing.T) {
	_, err := Load(append(packed(t, files{chartFile: []byte(helloChart)}), make([]byte, 512)...))
	must(t, err)
}

func TestLoadRefusals(t *testing.T) {
	with := func(chartYAML string) []byte { return packed(t, files{chartFile: []byte(chartYAML)}) }
	badChecksum := with(helloChart)
	badChecksum[len(badChecksum)-8] ^= 1
	half := packed(t, files{chartFile: []byte(helloChart), "big": make([]byte, MaxUnpackedBytes/2)})
	nested := with(helloChart)
	for range maxNesting + 1 {
		nested = packed(t, files{chartFile: []byte(helloChart), "charts/sub.tgz": nested})
	}
	for want, archive := range map[string][]byte{
		"not a gzipped archive":      []byte("<html>"),
		"is corrupt":                 badChecksum,
		"Chart.yaml file is missing": packed(t, files{"values.yaml": nil}),
		"is a library":               with(helloChart + "type: library\n"),
		"depends on redis":           with(helloChart + "dependencies: [{name: redis, version: 1.0.0}]\n"),
		"only v1 and v2":             with(strings.Replace(helloChart, "v2", "v3", 1)),
		"limit of 100 MiB":           packed(t, files{chartFile: []byte(helloChart), "charts/a.tgz": half, "charts/b.tgz": half}),
		"nested more than":           nested,
	} {
		_, err := Load(archive)
		wantError(t, err, want)
	}
}
