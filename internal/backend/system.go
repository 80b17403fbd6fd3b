package backend

import "os"

// Hostname is the name of every isolated sandbox.
const Hostname = "paddock"

// Identity returns the user and group that the workload has in an isolated
// sandbox: the caller's, but never root's, which many programs refuse.
func Identity() (uid, gid int) {
	if os.Getuid() == 0 {
		return 1000, 1000
	}
	return os.Getuid(), os.Getgid()
}

// SystemFolders are what a backend without an image shows of the host,
// read-only and as far as the host has them.
var SystemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"}
