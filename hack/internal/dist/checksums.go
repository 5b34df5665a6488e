package dist

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const checksumsFile = "checksums.txt"

// writeChecksums lists files of dir as `sha256sum -c` reads them.
func writeChecksums(dir string, names []string) error {
	var list []byte
	for _, name := range slices.Sorted(slices.Values(names)) {
		sum, err := checksum(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%s  %s\n", sum, name)
	}
	return os.WriteFile(filepath.Join(dir, checksumsFile), list, 0o644)
}

func checksum(file string) (string, error) {
	hash := sha256.New()
	if err := copyFrom(hash, file); err != nil {
		return "", fmt.Errorf("take a checksum: %w", err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
