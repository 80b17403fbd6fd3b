package channel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// MaxListeners is how many listeners a guest may export.
const MaxListeners = 4096

// Export has the host's service handle every connection to l, which the
// session now owns. Where descriptors can be passed the host accepts them
// itself, and their bytes skip the multiplexer.
func (s *Session) Export(listener net.Listener, service string, request any) error {
	l, isTCP := listener.(*net.TCPListener)
	if s.sockets == nil || !isTCP {
		go s.accept(listener, func(conn net.Conn) { s.join(conn, service, request) })
		return nil
	}
	defer l.Close()
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	message, err := json.Marshal(header{service, body})
	if err != nil {
		return err
	}
	raw, err := l.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) {
		_, _, sendErr = s.sockets.WriteMsgUnix(message, unix.UnixRights(int(fd)), nil)
	})
	return errors.Join(err, sendErr)
}

// receiveListeners is the host's half of Export. A guest that sends anything
// else loses its channel.
func (s *Session) receiveListeners() {
	defer s.Close()
	buf := make([]byte, maxHeader)
	for range MaxListeners {
		n, files, err := ReceiveFiles(s.sockets, buf, 1)
		if err != nil {
			return
		}
		l, err := net.FileListener(files[0])
		files[0].Close()
		if err != nil {
			return
		}
		var h header
		_, isTCP := l.(*net.TCPListener)
		if !isTCP || json.Unmarshal(buf[:n], &h) != nil {
			l.Close()
			return
		}
		go s.accept(l, func(conn net.Conn) {
			if handle := s.handler(h.Service); handle != nil {
				handle(conn, h.Request)
			}
		})
	}
	<-s.Done()
}

// accept serves l until the session closes.
func (s *Session) accept(l net.Listener, serve func(net.Conn)) {
	defer l.Close()
	s.mu.Lock()
	s.listeners = append(s.listeners, l)
	s.mu.Unlock()
	for !s.mux.IsClosed() {
		conn, err := l.Accept()
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if err != nil {
			return
		}
		if !s.takeSlot() {
			conn.Close()
			return
		}
		go func() {
			defer func() { <-s.slots }()
			defer conn.Close()
			serve(conn)
		}()
	}
}

// ReceiveFiles reads one message that carries exactly count descriptors.
func ReceiveFiles(conn *net.UnixConn, buf []byte, count int) (n int, files []*os.File, err error) {
	oob := make([]byte, unix.CmsgSpace(4*count))
	n, oobn, _, _, err := conn.ReadMsgUnix(buf, oob)
	if err != nil {
		return 0, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(oob[:oobn])
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "passed descriptor"))
		}
	}
	if len(files) != count {
		for _, f := range files {
			f.Close()
		}
		return 0, nil, fmt.Errorf("received %d descriptors, not %d", len(files), count)
	}
	return n, files, nil
}
