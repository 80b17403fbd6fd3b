package guest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

// Connect joins the standard streams to a connection, until that closes. to is a
// unix socket's path, or a host and a port to reach through the gateway.
func Connect(to []string) error {
	network, address := "unix", to[0]
	if len(to) > 1 {
		network, address = "tcp", strings.TrimPrefix(os.Getenv("HTTPS_PROXY"), "http://")
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	from := bufio.NewReader(conn)
	if len(to) > 1 {
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", net.JoinHostPort(to[0], to[1]))
		resp, err := http.ReadResponse(from, &http.Request{Method: http.MethodConnect})
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin) // a failed read ends the input too
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	}()
	_, err = io.Copy(os.Stdout, from)
	return err
}
