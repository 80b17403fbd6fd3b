package sandbox

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"paddock/internal/gateway/rule"
	"paddock/internal/hint"
	"paddock/internal/host"
)

// listedHosts returns the names on the lines of the hosts file that [hosts]
// chooses. As for a resolver, the first line with a name counts.
func (o Options) listedHosts() (map[string]netip.Addr, error) {
	hosts, chosen := map[string]netip.Addr{}, o.Config.Hosts
	if len(chosen.Patterns) == 0 {
		return hosts, nil
	}
	data, err := o.Project.User.ReadOwn(chosen.File, 16<<20)
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("reading the hosts: %w", err), "correct file under [hosts]")
	}
	for line := range strings.Lines(host.Text(data)) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 || !slices.ContainsFunc(fields[1:], chosen.Patterns.Match) {
			continue
		}
		addr, addrErr := netip.ParseAddr(fields[0])
		for _, name := range fields[1:] {
			if name, err := rule.Host(name); err == nil && addrErr == nil && !hosts[name].IsValid() && !strings.Contains(name, "localhost") {
				hosts[name] = addr
			}
		}
	}
	return hosts, nil
}
