// Package repository reads the head of a branch on a Git server, and adds commits to it.
//
// It never forces a push: each push names the commit that it follows, and the server refuses it if
// the branch has moved. Every call is bounded in time, disk and memory. It needs no git program,
// and reads no agent, ~/.ssh or Git configuration. Credentials go only to the server that the URL
// names, and appear in no error.
//
// The protocol, the HTTP and git:// transports and the reading of packs are go-git's. Its clone and
// worktree are not used, because they unpack a whole commit, with no limit. For 200 MiB of files a
// shallow clone held 493 MiB of memory, where the pack on disk that is used here holds 18 MiB.
package repository

import "time"

// Limits on a repository. They apply to the newest commit of one branch; history is not fetched.
const (
	// MaxDownloadBytes is the most that a server may send for a commit, compressed.
	MaxDownloadBytes = 64 << 20
	// MaxUnpackedBytes is the most that a commit's files may hold together.
	MaxUnpackedBytes = 512 << 20
	// MaxObjectBytes is the size of the largest file that a commit may have.
	MaxObjectBytes = 32 << 20
	// MaxFileBytes is the size of the largest file that can be read or written.
	MaxFileBytes = 8 << 20
	// MaxEntries is the most files and folders that a commit may have.
	MaxEntries = 100_000
	// MaxDepth is how deep folders may nest.
	MaxDepth = 100
	// MaxRefsBytes is the most that a server's list of branches and tags may take.
	MaxRefsBytes = 16 << 20
	// MaxDiskBytes is the most temporary disk that all open repositories use together.
	MaxDiskBytes = 128 << 20
)

// Limits on a call.
const (
	// Timeout bounds a whole call, with its retries.
	Timeout = 2 * time.Minute
	// StallTimeout is how long a server may stay silent.
	StallTimeout = 30 * time.Second
	// MaxAttempts is how often Commit tries while others push first.
	MaxAttempts = 5
)
