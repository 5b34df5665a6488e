package registry

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/limittest"
)

// listedVersion is an entry as helm repo index writes it.
const listedVersion = `  - apiVersion: v2
    appVersion: 1.0.%[2]d
    created: "2027-03-10T07:00:00Z"
    description: |-
      A chart.
      # Its text may look like anything:
      hello:
    keywords:
    - one
    - two
    name: %[1]s
    urls:
    - hello.tgz
    version: 1.0.%[2]d
`

func sendForever(w http.ResponseWriter, _ *http.Request) {
	for chunk := []byte(strings.Repeat("#", 1<<20)); ; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func TestLimits(t *testing.T) {
	limittest.Run(t, "the largest index is read", 256, func(t *testing.T) {
		const versions = 500
		server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			size, _ := io.WriteString(w, "apiVersion: v1\nentries:\n")
			for c := 0; size < MaxIndexBytes-256<<10; c++ {
				name := "chart-" + strconv.Itoa(c)
				if c == 100 {
					name = "hello"
				}
				chart := fmt.Appendf(nil, "  %s:\n", name)
				for v := range versions {
					chart = fmt.Appendf(chart, listedVersion, name, v)
				}
				_, _ = w.Write(chart)
				size += len(chart)
			}
			fmt.Fprint(w, strings.Repeat("#", MaxIndexBytes-size))
		}))
		got, err := NewClient().List(t.Context(), v1alpha1.ChartSource{Repository: server.URL, Chart: "hello"}, Credentials{})
		if err != nil || len(got) != versions {
			t.Errorf("got %d versions, %v", len(got), err)
		}
		_, err = NewClient().List(t.Context(), v1alpha1.ChartSource{Repository: server.URL, Chart: "helo"}, Credentials{})
		wantError(t, err, v1alpha1.ReasonChartNotFound, "lists no chart")
	})
	limittest.Run(t, "an endless index is refused", 256, func(t *testing.T) {
		_, err := NewClient().List(t.Context(), v1alpha1.ChartSource{Repository: serve(t, http.HandlerFunc(sendForever)).URL, Chart: "hello"}, Credentials{})
		wantError(t, err, v1alpha1.ReasonInvalidChart, "limit of 64 MiB")
	})
	limittest.Run(t, "the largest archive is pulled", 192, func(t *testing.T) {
		source := push(t, ociSource(hostOf(serve(t, newRegistry()))), "1.0.0", append(testArchive, make([]byte, MaxArchiveBytes-len(testArchive))...), Credentials{})
		if got, err := Pull(t.Context(), source, "1.0.0", Credentials{}); err != nil || len(got) != MaxArchiveBytes {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
	limittest.Run(t, "an endless archive is refused", 96, func(t *testing.T) {
		source := v1alpha1.ChartSource{Chart: "hello", Repository: serve(t, intercept(repository(indexWith("{version: 1.0.0, urls: [hello.tgz]}")), ".tgz", sendForever)).URL + "/stable"}
		_, err := Resolve(t.Context(), source, "1.0.0", Credentials{})
		wantError(t, err, v1alpha1.ReasonInvalidChart, "limit of 16 MiB")
	})

	tags := func(t *testing.T, pages, each int) ([]v1alpha1.Version, error) {
		server := serve(t, intercept(newRegistry(), "/tags/list", func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.URL.Query().Get("page"))
			if page+1 < pages {
				w.Header().Set("Link", fmt.Sprintf(relativeLink, page+1))
			}
			names := make([]string, each)
			for i := range names {
				names[i] = fmt.Sprintf(`"1.%d.%d"`, i, page)
			}
			fmt.Fprintf(w, `{"tags": [%s]}`, strings.Join(names, ","))
		}))
		return NewClient().List(t.Context(), ociSource(hostOf(server)), Credentials{})
	}
	limittest.Run(t, "the most tags on the most pages are listed", 96, func(t *testing.T) {
		if got, err := tags(t, maxTagPages, maxTags/maxTagPages); err != nil || len(got) != maxTags {
			t.Errorf("got %d versions, %v", len(got), err)
		}
	})
	limittest.Run(t, "far more tags are refused", 96, func(t *testing.T) {
		for _, pages := range []int{1, maxTagPages} {
			_, err := tags(t, pages, 2*maxTags)
			wantError(t, err, v1alpha1.ReasonInvalidChart, "100000 tags")
		}
	})
}
