package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"paddock/internal/channel"
)

// listen leads an address inside to a service of the host.
func (g *guest) listen(request channel.Listen) (_ struct{}, err error) {
	var l net.Listener
	if request.Network == "tcp" {
		l, err = listen(request.Address)
	} else if err = os.MkdirAll(filepath.Dir(request.Address), 0o700); err == nil {
		l, err = net.Listen("unix", request.Address)
	}
	if err == nil {
		err = g.session.Export(l, request.Service, request.Request)
	}
	return struct{}{}, err
}

// dial connects the host to a server inside, on either loopback address.
func dial(conn net.Conn, request json.RawMessage) {
	var to channel.Dial
	if json.Unmarshal(request, &to) != nil {
		return
	}
	server, err := net.Dial(to.Network, fmt.Sprint("127.0.0.1:", to.Port))
	if err != nil {
		server, err = net.Dial(to.Network, fmt.Sprint("[::1]:", to.Port))
	}
	if err != nil {
		return
	}
	defer server.Close()
	if to.Network == "tcp" {
		channel.Join(conn, server)
		return
	}
	stream := conn.(*channel.Stream)
	go func() {
		for buf := make([]byte, 64<<10); ; {
			n, err := server.Read(buf)
			if !errors.Is(err, syscall.ECONNREFUSED) && (err != nil || stream.Send(buf[:n]) != nil) {
				return
			}
		}
	}()
	for packet := []byte(nil); stream.Receive(&packet) == nil; {
		_, _ = server.Write(packet) // a packet may be lost
	}
}
