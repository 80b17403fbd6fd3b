package gateway

import (
	"net/netip"
	"strings"
)

func within(addr netip.Addr, prefixes string) bool {
	for text := range strings.FieldsSeq(prefixes) {
		if netip.MustParsePrefix(text).Contains(addr) {
			return true
		}
	}
	return false
}

// embedded returns the IPv4 address that an IPv6 one is translated to, if any.
func embedded(addr netip.Addr) netip.Addr {
	addr = addr.Unmap().WithZone("")
	switch b := addr.As16(); {
	case within(addr, "64:ff9b::/96"): // NAT64
		return netip.AddrFrom4([4]byte(b[12:]))
	case within(addr, "2002::/16"): // 6to4
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

// forbidden addresses include those where clouds hand out a machine's
// credentials, which are not all link-local.
func forbidden(addr netip.Addr) bool {
	return !addr.IsGlobalUnicast() && !addr.IsLoopback() ||
		within(addr, "0.0.0.0/8 100.100.100.200/32 168.63.129.16/32 fd00:ec2::/32 fd20:ce::254/128")
}

func private(addr netip.Addr) bool {
	return addr.IsLoopback() || addr.IsPrivate() ||
		within(addr, "100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 ::/96 64:ff9b:1::/48 2001::/32 fec0::/10")
}
