package guest

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"paddock/internal/channel"
)

// A resolver serves programs that ignore the proxy. It gives each name that
// the host allows a loopback address of its own, and exports listeners there,
// so the address that a program dials tells which name it meant.
type resolver struct {
	session   *channel.Session
	addresses map[string]netip.Addr
	last      netip.Addr
	listening map[netip.AddrPort]bool
}

func newResolver(session *channel.Session) *resolver {
	return &resolver{
		session:   session,
		addresses: map[string]netip.Addr{},
		last:      netip.AddrFrom4([4]byte{127, 77, 0, 0}),
		listening: map[netip.AddrPort]bool{},
	}
}

func (r *resolver) serve(conn net.PacketConn) {
	buf := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(buf)
		if err != nil {
			return
		}
		if reply, err := r.answer(buf[:n]); err == nil {
			_, _ = conn.WriteTo(reply, from)
		}
	}
}

func (r *resolver) answer(query []byte) ([]byte, error) {
	var p dnsmessage.Parser
	h, err := p.Start(query)
	if err != nil {
		return nil, err
	}
	q, err := p.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: h.ID, Response: true, RecursionDesired: h.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	// Only addresses are served. Any other question gets an empty answer.
	if q.Type == dnsmessage.TypeA {
		if addr, ok := r.lookup(strings.ToLower(strings.TrimSuffix(q.Name.String(), "."))); ok {
			// The TTL is 0, so that a new rule applies to the next lookup.
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: addr.As4()},
			}}
		} else {
			reply.RCode = dnsmessage.RCodeNameError
		}
	}
	return reply.Pack()
}

func (r *resolver) lookup(name string) (netip.Addr, bool) {
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	ports, err := channel.Call[[]uint16](context.Background(), r.session, channel.ServiceResolve, name)
	if err != nil || len(ports) == 0 {
		return netip.Addr{}, false
	}
	addr, known := r.addresses[name]
	if !known {
		if len(r.listening)+len(ports) >= channel.MaxListeners {
			return netip.Addr{}, false
		}
		r.last = r.last.Next()
		addr, r.addresses[name] = r.last, r.last
	}
	for _, port := range ports {
		r.listen(name, netip.AddrPortFrom(addr, port))
	}
	return addr, true
}

// listen may fail while the workload has the port on all addresses. The next
// lookup tries again.
func (r *resolver) listen(name string, at netip.AddrPort) {
	if r.listening[at] {
		return
	}
	l, err := listen(at.String())
	if err == nil && r.session.Export(l, channel.ServiceDirect, channel.Destination{Host: name, Port: at.Port()}) == nil {
		r.listening[at] = true
	}
}
