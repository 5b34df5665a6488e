package loopback

import "testing"

func TestIs(t *testing.T) {
	for want, hosts := range map[bool][]string{
		true:  {"localhost", "LocalHost", "127.0.0.1", "127.8.9.10", "::1", "::1%lo", "::ffff:127.0.0.1"},
		false: {"", "git.example", "localhost.example", "127.0.0.1.example", "127.1", "0.0.0.0", "::", "192.0.2.1", "localhost:80", "[::1]"},
	} {
		for _, host := range hosts {
			if got := Is(host); got != want {
				t.Errorf("%q: got %t", host, got)
			}
		}
	}
}
