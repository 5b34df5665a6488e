package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"testing"

	"github.com/pinion-fleet/pinion/internal/limittest"
)

// padded returns a chart with so many more files, each of so many MiB of zeros.
func padded(t *testing.T, count, mib int) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	must(t, err)
	entries, zeros := tar.NewWriter(zipped), make([]byte, 1<<20)
	must(t, entries.WriteHeader(&tar.Header{Name: "hello/" + chartFile, Size: int64(len(helloChart))}))
	_, err = entries.Write([]byte(helloChart))
	must(t, err)
	for i := range count {
		must(t, entries.WriteHeader(&tar.Header{Name: fmt.Sprint("hello/files/", i), Size: int64(mib) << 20}))
		for range mib {
			_, err := entries.Write(zeros)
			must(t, err)
		}
	}
	must(t, entries.Close())
	must(t, zipped.Close())
	return archive.Bytes()
}

func TestLimits(t *testing.T) {
	const most = MaxUnpackedBytes>>20 - 1
	limittest.Run(t, "nearly the largest chart loads, as many files or as one", 512, func(t *testing.T) {
		for count, mib := range map[int]int{most: 1, 1: most} {
			c, err := Load(padded(t, count, mib))
			if err != nil || len(c.Files) != count {
				t.Errorf("%d files of %d MiB: %v", count, mib, err)
			}
		}
	})
	limittest.Run(t, "a far larger one is refused without being kept", 64, func(t *testing.T) {
		_, err := Load(padded(t, 10*most, 1))
		wantError(t, err, "limit of 100 MiB")
	})
	limittest.Run(t, "subcharts nest to the limit, and no further", 64, func(t *testing.T) {
		archive := packed(t, files{chartFile: []byte(helloChart)})
		for depth := 1; depth <= 10*maxNesting; depth++ {
			archive = packed(t, files{chartFile: []byte(helloChart), "charts/sub.tgz": archive})
			if _, err := Load(archive); depth > maxNesting {
				wantError(t, err, "nested more than")
			} else {
				must(t, err)
			}
		}
	})
}
