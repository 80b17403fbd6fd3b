package sandbox

import (
	"context"
	"fmt"

	"paddock/internal/channel"
)

// proxyAddress is the same in every isolated sandbox, so that settings which
// hold it stay right when several share a home.
const proxyAddress = "127.0.0.1:17233"

// connectNetwork has the guest listen for the proxy and DNS.
func (s *Sandbox) connectNetwork(ctx context.Context) error {
	hello := channel.Hello{Version: channel.Version, Proxy: "127.0.0.1:0"}
	if s.backend.Isolates() {
		hello.Proxy, hello.DNS = proxyAddress, true
	}
	welcome, err := channel.Call[channel.Welcome](ctx, s.session, channel.ServiceHello, hello)
	if err != nil {
		return fmt.Errorf("starting the guest: %w", err)
	}
	s.gatewayURL = "http://" + welcome.Proxy.String()
	return nil
}
