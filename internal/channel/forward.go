package channel

import (
	"io"
	"net"
	"sync"
	"time"
)

const (
	maxFlows = 256 // peers of one UDP port
	flowLife = 2 * time.Minute
)

// Forward listens at an address of the host, over "tcp" or "udp", and leads what
// arrives to a port of the guest's loopback.
func (s *Session) Forward(network, address string, port uint16) (io.Closer, error) {
	to := Dial{network, port}
	if network == "udp" {
		conn, err := net.ListenPacket(network, address)
		if err == nil {
			go s.forwardPackets(conn, to)
		}
		return conn, err
	}
	l, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	go s.accept(l, func(conn net.Conn) { s.join(conn, ServiceDial, to) })
	return quiet{l}, nil
}

// A quiet closer may find that the session has closed it already.
type quiet struct{ io.Closer }

func (q quiet) Close() error {
	q.Closer.Close()
	return nil
}

// join leads conn to a service of the peer.
func (s *Session) join(conn net.Conn, service string, request any) {
	if stream, err := s.Open(service, request); err == nil {
		defer stream.Close()
		Join(conn, stream)
	}
}

// forwardPackets gives each peer a stream, so that answers go only to those who
// asked.
func (s *Session) forwardPackets(conn net.PacketConn, to Dial) {
	var mu sync.Mutex // guards flows
	flows := map[string]*Stream{}
	open := func(peer net.Addr) *Stream {
		mu.Lock()
		defer mu.Unlock()
		if stream := flows[peer.String()]; stream != nil || len(flows) == maxFlows {
			return stream
		}
		stream, err := s.Open(ServiceDial, to)
		if err != nil {
			return nil
		}
		flows[peer.String()] = stream
		go func() {
			defer stream.Close()
			for packet := []byte(nil); stream.Receive(&packet) == nil; {
				_, _ = conn.WriteTo(packet, peer) // a packet may be lost
			}
			mu.Lock()
			defer mu.Unlock()
			delete(flows, peer.String())
		}()
		return stream
	}
	for buf := make([]byte, 64<<10); ; {
		n, peer, err := conn.ReadFrom(buf)
		if err != nil {
			return
		}
		if stream := open(peer); stream != nil {
			_ = stream.SetDeadline(time.Now().Add(flowLife))
			_ = stream.Send(buf[:n])
		}
	}
}
