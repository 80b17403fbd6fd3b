// Package rule reads and matches the rules that say where a sandbox may connect.
package rule

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"paddock/internal/hint"
)

// HostLoopback is the name under which a sandbox knows the host's loopback.
const HostLoopback = "host.paddock.internal"

// A Rule is name, *.name, an address, any of them with a port, or a preset.
type Rule struct {
	Host   string // as Host returns it
	Wild   bool   // whether it means the names below Host, and not Host itself
	Port   uint16 // 0 if none is named
	Preset string // with its @; the other fields are then empty
}

// Parse reads a rule as a user writes it.
func Parse(text string) (Rule, error) {
	r, err := parse(strings.ToLower(strings.TrimSpace(text)))
	if err == nil {
		return r, nil
	}
	next := "write name, *.name, name:port, an address, or one of " + strings.Join(Presets, ", ")
	if u, urlErr := url.Parse(text); urlErr == nil && u.Host != "" {
		// Not quoted, as a URL may hold a password.
		return r, hint.Wrap(errors.New("a URL is not a rule"), "write only its host: %s", u.Host)
	}
	return r, hint.Wrap(fmt.Errorf("%q is not a rule: %w", text, err), "%s", next)
}

func parse(text string) (r Rule, err error) {
	if strings.HasPrefix(text, "@") {
		if !slices.Contains(Presets, text) {
			return r, errors.New("there is no such preset")
		}
		return Rule{Preset: text}, nil
	}
	if name, port, splitErr := net.SplitHostPort(text); splitErr == nil {
		if r.Port, err = Port(port); err != nil {
			return r, err
		}
		text = name
	}
	text, r.Wild = strings.CutPrefix(text, "*.")
	if strings.ContainsFunc(text, func(c rune) bool { return c > 127 }) {
		if text, err = idna.Lookup.ToASCII(text); err != nil {
			return r, err
		}
	}
	if r.Host, err = Host(text); err != nil {
		return r, err
	}
	if _, isAddr := r.Addr(); r.Wild && isAddr {
		return r, errors.New("an address has no names below it")
	}
	return r, nil
}

// ParseAll reads a list of rules.
func ParseAll(texts []string) ([]Rule, error) {
	rules := make([]Rule, len(texts))
	for i, text := range texts {
		var err error
		if rules[i], err = Parse(text); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// Port reads a port's number.
func Port(text string) (uint16, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		return 0, errors.New("a port is a number from 1 to 65535")
	}
	return uint16(n), nil
}

// Host returns the one spelling of a name or address that rules are matched in.
func Host(text string) (string, error) {
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name := strings.TrimSuffix(text, ".")
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || len(name) > 253 || strings.ContainsFunc(label, foreign) {
			return "", errors.New("it is not a host's name")
		}
	}
	// Resolvers and proxies read 127.1 and 0x7f000001 as addresses.
	last := strings.ToLower(labels[len(labels)-1])
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", errors.New("it is not an address in the usual form")
	}
	if name = strings.ToLower(name); name == "host.docker.internal" {
		return HostLoopback, nil
	}
	return name, nil
}

func foreign(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-' && c != '_'
}

// Addr returns the address that r names, if it names one.
func (r Rule) Addr() (netip.Addr, bool) {
	addr, err := netip.ParseAddr(r.Host)
	return addr, err == nil
}

// Names reports whether r is about host, on whatever port.
func (r Rule) Names(host string) bool {
	if r.Wild {
		return strings.HasSuffix(host, "."+r.Host)
	}
	return r.Preset == All || r.Host == host
}

// Allows reports whether r, as a rule to allow, covers a destination. Port 0
// stands for any port.
func (r Rule) Allows(host string, port uint16) bool {
	web := r.Port == 0 && (port == 80 || port == 443)
	return r.Names(host) && (port == 0 || port == r.Port || web || r.Preset == All)
}

// Denies reports whether r, as a rule to deny, covers a destination. With no
// port of its own it covers them all.
func (r Rule) Denies(host string, port uint16) bool {
	return r.Names(host) && (r.Port == 0 || r.Port == port)
}

// For returns the narrowest rule that a user would write for a destination.
func For(host string, port uint16) Rule {
	if (port == 80 || port == 443) && host != HostLoopback {
		port = 0
	}
	return Rule{Host: host, Port: port}
}

func (r Rule) String() string {
	name := r.Preset + r.Host
	if r.Wild {
		name = "*." + name
	}
	if r.Port == 0 {
		return name
	}
	return net.JoinHostPort(name, strconv.Itoa(int(r.Port)))
}

// MarshalText implements encoding.TextMarshaler.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = Parse(string(text))
	return err
}
