package workspace

import "golang.org/x/sys/unix"

// openOnly opens any file, a symlink too, without reading it.
const openOnly = unix.O_PATH | unix.O_NOFOLLOW
