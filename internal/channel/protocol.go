package channel

import (
	"encoding/base64"
	"net/netip"
)

// The guest's services.
const (
	ServiceHello  = "hello"  // Call: Hello → Welcome
	ServiceExec   = "exec"   // Command, then Controls one way and Events the other
	ServiceListen = "listen" // Call: Listen
	ServiceDial   = "dial"   // Dial; then bytes, or for UDP a message per packet
)

// The host's services.
const (
	ServiceProxy   = "proxy"   // a connection to the HTTP proxy
	ServiceResolve = "resolve" // Call: a name → the ports to listen on for it
	ServiceDirect  = "direct"  // Destination; a connection to a resolved name
)

// Hello starts the guest's network services.
type Hello struct {
	Version int    `json:"version"`
	Proxy   string `json:"proxy"` // where to listen; port 0 picks one
	DNS     bool   `json:"dns"`   // whether to answer on 127.0.0.1:53
}

// Welcome answers Hello.
type Welcome struct {
	Proxy netip.AddrPort `json:"proxy"`
}

// A Destination is where a program that ignored the proxy meant to connect.
type Destination struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
}

// A Listen has a service of the host answer the connections to an address inside.
type Listen struct {
	Network string `json:"network"` // tcp or unix
	Address string `json:"address"`
	Service string `json:"service"`
	Request any    `json:"request"`
}

// A Dial names a port of the guest's loopback.
type Dial struct {
	Network string `json:"network"` // tcp or udp
	Port    uint16 `json:"port"`
}

// Raw is a string that keeps bytes which are not UTF-8, as arguments and
// paths must.
type Raw string

// MarshalText implements encoding.TextMarshaler.
func (r Raw) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(r)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Raw) UnmarshalText(text []byte) error {
	b, err := base64.StdEncoding.AppendDecode(nil, text)
	*r = Raw(b)
	return err
}

// Convert turns strings into Raws, or back.
func Convert[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}

// A Command asks the guest to start a process.
type Command struct {
	Args []Raw `json:"args"`
	Env  []Raw `json:"env"`
	Dir  Raw   `json:"dir"`
	// Stdio holds the pipe of each standard descriptor. Descriptors may share
	// one, and those on Terminal get a private PTY.
	Stdio    [3]uint32 `json:"stdio"`
	Terminal uint32    `json:"terminal,omitempty"`
	Size     Size      `json:"size,omitzero"`
}

// Size is a terminal's, in characters.
type Size struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// A Control acts on a running process.
type Control struct {
	Signal string `json:"signal,omitempty"` // by name, as numbers differ between systems
	Resize *Size  `json:"resize,omitempty"`
}

// An Event is a change in a process. Its output has been sent before Exited.
type Event struct {
	Stopped bool   `json:"stopped,omitempty"`
	Exited  bool   `json:"exited,omitempty"`
	Status  int    `json:"status,omitempty"` // as a shell reports it: 128+N for signal N
	Error   string `json:"error,omitempty"`  // why it did not start
}
