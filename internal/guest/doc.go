// Package guest is the first process of a sandbox. It starts the workload,
// owns its terminals, reaps orphans, and leads the sandbox's proxy and DNS to
// the host. It holds no secret and decides nothing. It runs on Linux only.
package guest

// The hidden first arguments under which the paddock binary plays a part.
const (
	Role        = "__guest"
	SessionRole = "__session"
	ConnectRole = "__connect"
)

// The descriptors on which a guest on the host's kernel finds its link.
const (
	StreamFD  = 3
	SocketsFD = 4
)
