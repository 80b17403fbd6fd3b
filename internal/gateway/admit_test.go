package gateway

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"paddock/internal/channel"
	"paddock/internal/gateway/rule"
)

func TestAnAllowedHostIsResolvedOnceAndLogged(t *testing.T) {
	o := newOutside(t, "site.test").start()
	o.get("https://SITE.test./", "hello from")
	o.get("http://site.test/", "hello from site.test")
	o.wantTraffic("site.test site.test", publicAddress+":443 "+publicAddress+":80")
	if log := o.logged(); len(log) != 2 || !log[0].Allowed || log[0].Rule != "site.test" || log[1].Destination() != "site.test:80" {
		t.Errorf("logged %+v", log)
	}
}

func TestARefusalSendsNothingAndNamesTheFix(t *testing.T) {
	o := newOutside(t, "site.test").start()
	o.get("https://other.test/", "paddock net allow other.test")
	o.get("http://other.test/", "paddock net allow other.test")
	o.get("https://site.test:8443/", "paddock net allow site.test:8443")
	o.get("https://"+publicAddress+"/", "paddock net allow "+publicAddress)
	if ports := o.g.Resolve("stolen-data.other.test"); ports != nil {
		t.Errorf("a refused name resolves, with ports %v", ports)
	}
	if n, _ := o.direct("other.test", 443).Read(make([]byte, 1)); n != 0 {
		t.Error("a direct connection was answered")
	}
	o.wantTraffic("", "")
	if log := o.logged(); len(log) != 6 || slices.ContainsFunc(log, func(e Entry) bool { return e.Allowed }) {
		t.Errorf("logged %+v", log)
	}
	if n := len(o.g.Refusals()); n != 4 {
		t.Errorf("%d kinds of refusal; want 4", n)
	}
}

func TestDenyWins(t *testing.T) {
	o := newOutside(t, "@all", "bad.test", "bad.test:22", "!bad.test", "!@github", "!203.0.113.9").start()
	o.point("alias.test", "203.0.113.9")
	for _, target := range []string{"bad.test", "bad.test:22", "api.github.com", "alias.test"} {
		o.get("https://"+target, "the rule to deny")
	}
	o.wantTraffic("alias.test", "")
}

func TestPrivateAddressesNeedAnExactRule(t *testing.T) {
	for _, address := range []string{
		"127.0.0.1", "::1", "10.1.2.3", "192.168.0.1", "100.64.0.1", "fd12::1", "::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:a00:1::",
		"198.51.100.1", // the host's own
	} {
		o := newOutside(t, "@all", "*.corp.test", "@docs", "exact.corp.test").start()
		for _, name := range []string{"any.test", "wild.corp.test", "docs.rs", "exact.corp.test"} {
			o.point(name, address)
			if name == "exact.corp.test" {
				o.get("https://"+name, "hello")
			} else {
				o.get("https://"+name, "a private address needs an exact rule")
			}
		}
		if len(o.dials) != 1 {
			t.Errorf("%s: dialled %q", address, o.dials)
		}
	}
}

func TestLinkLocalAddressesNeverPass(t *testing.T) {
	o := newOutside(t, "@all", "site.test", "169.254.7.7").start()
	for _, address := range []string{"169.254.7.7", "fe80::7", "::ffff:169.254.7.7", "64:ff9b::a9fe:707", "0.0.0.0", "::", "224.0.0.7"} {
		o.point("site.test", address)
		o.get("https://site.test", "never passes")
	}
	o.get("http://169.254.7.7", "never passes")
	if len(o.dials) > 0 {
		t.Errorf("dialled %q", o.dials)
	}
}

func TestEachConnectionChecksTheAddressOfItsMoment(t *testing.T) {
	o := newOutside(t, "*.site.test").start()
	o.get("https://a.site.test", "hello")
	o.point("a.site.test", "10.0.0.1")
	o.get("https://a.site.test", "private address")
	o.point("a.site.test", "10.0.0.1", "203.0.113.8")
	o.get("https://a.site.test", "hello")
	o.wantTraffic("a.site.test a.site.test a.site.test", publicAddress+":443 203.0.113.8:443")
}

func TestTheHostsLoopbackAndAddedHosts(t *testing.T) {
	o := newOutside(t, "@all", "host.docker.internal:80", "db.test")
	o.opts.Hosts = map[string]netip.Addr{"db.test": netip.MustParseAddr("10.0.0.5")}
	o.start()
	o.get("http://host.paddock.internal/", "hello")
	o.get("http://host.docker.internal:3000/", "paddock net allow host.paddock.internal:3000")
	o.get("https://db.test/", "hello")
	o.wantTraffic("", "127.0.0.1:80 10.0.0.5:443")
}

func TestTheServerNameMustBeTheAllowedOne(t *testing.T) {
	o := newOutside(t, "site.test").start()
	greet := func(name string) error {
		return tls.Client(o.direct("site.test", 443), &tls.Config{ServerName: name, RootCAs: o.opts.Network.Roots}).Handshake()
	}
	if err := greet("site.test"); err != nil {
		t.Error(err)
	}
	if greet("other.test") == nil {
		t.Error("a greeting for another host got through")
	}
	contains(t, o.g.Refusals()[0].Reason, `"other.test"`)

	conn := o.direct("site.test", 80)
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n")
	answer, _ := io.ReadAll(conn)
	contains(t, string(answer), "403 Forbidden")
}

func TestATunnelCarriesOtherProtocols(t *testing.T) {
	o := newOutside(t, "db.test:5432")
	o.servers["5432"] = o.listen(func(conn net.Conn) {
		_, _ = io.WriteString(conn, "ready;")
		query, _ := io.ReadAll(conn) // needs the half-close
		_, _ = io.WriteString(conn, "got "+string(query))
	})
	o.start()
	if !slices.Contains(o.g.Resolve("db.test"), 5432) {
		t.Error("the guest is not told of the port")
	}
	contains(t, o.raw("CONNECT db.test:5432 HTTP/1.1\r\nHost: db.test:5432\r\n\r\nquery"), "200 OK\r\n\r\nready;got query")
	banner := make([]byte, 6)
	_, _ = io.ReadFull(o.direct("db.test", 5432), banner)
	contains(t, string(banner), "ready;")
}

func TestOddDestinationsAreRefused(t *testing.T) {
	o := newOutside(t, "@all").start()
	for _, target := range []string{"127.1:443", "0x7f000001:443", "2130706433:443", "site.test:0", "site.test:99999", "a..b:443"} {
		contains(t, o.raw("CONNECT "+target+" HTTP/1.1\r\nHost: x\r\n\r\n"), " 403 ")
	}
	contains(t, o.raw("GET ftp://site.test/ HTTP/1.1\r\nHost: x\r\n\r\n"), " 403 ")
	contains(t, o.raw("GET / HTTP/1.1\r\nHost: x\r\nX: "+strings.Repeat("x", 2*maxHeader)+"\r\n\r\n"), " 431 ")
	o.wantTraffic("", "")
}

func TestRememberedRulesApplyAtOnce(t *testing.T) {
	o := newOutside(t).start()
	site := []rule.Rule{mustRule(t, "site.test")}
	for _, step := range []struct {
		edit func([]rule.Rule) error
		want string
	}{{o.remembered().Allow, "hello"}, {o.remembered().Deny, "the rule to deny"}, {o.remembered().Forget, "no rule"}} {
		if err := step.edit(site); err != nil {
			t.Fatal(err)
		}
		o.get("https://site.test", step.want)
	}
}

func TestUnreadableRulesRefuseEverything(t *testing.T) {
	o := newOutside(t, "@all").start()
	for text, want := range map[string]string{`{"version":2}`: "a newer paddock", `{"deny":[`: "reading the rules"} {
		if err := os.WriteFile(o.remembered().Path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		o.get("https://site.test", want)
	}
	o.wantTraffic("", "")
}

func TestWhatCannotBeLoggedIsRefused(t *testing.T) {
	o := newOutside(t, "site.test").start()
	if err := os.Mkdir(o.opts.Log.Path, 0o700); err != nil {
		t.Fatal(err)
	}
	o.get("https://site.test", "cannot be logged")
	o.wantTraffic("site.test", "")
}

func TestRegistriesAreAskedForOnlyWhenNeeded(t *testing.T) {
	o := newOutside(t, "@packages", "site.test")
	var asked atomic.Int32
	o.opts.Policy = NewPolicy(o.rulings, o.remembered(), func() []rule.Rule {
		asked.Add(1)
		return []rule.Rule{mustRule(t, "mirror.corp.test")}
	})
	o.start().point("mirror.corp.test", "10.0.0.9")
	o.get("https://site.test", "hello")
	if o.g.Resolve("site.test"); asked.Load() != 0 {
		t.Error("the tools were asked for a host that a rule names")
	}
	o.get("https://mirror.corp.test", "hello")
	o.get("https://other.test", "no rule")
	if asked.Load() != 1 {
		t.Errorf("the tools were asked %d times", asked.Load())
	}
}

func TestTheUsersProxyComesAfterThePolicy(t *testing.T) {
	o := newOutside(t, "site.test", "*.wide.test")
	seen := make(chan string, 10)
	o.servers["3128"] = o.listen(func(conn net.Conn) {
		r, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		seen <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\nfrom the proxy")
			return
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if site, err := net.Dial("tcp", o.servers["443"]); err == nil {
			channel.Join(conn, site)
		}
	})
	env := map[string]string{"https_proxy": "http://me:pw@proxy.test:3128", "HTTP_PROXY": "me:pw@proxy.test:3128"}
	o.opts.Network.Proxy = HostNetwork(func(name string) string { return env[name] }).Proxy
	o.start().point("inner.wide.test", "10.0.0.1")
	o.point("outer.wide.test") // as behind many proxies, it does not resolve
	o.get("https://other.test", "no rule")
	o.get("https://site.test", "hello")
	contains(t, <-seen, "CONNECT site.test:443 Basic bWU6cHc=")
	o.get("http://site.test/x?y", "from the proxy")
	contains(t, <-seen, "GET http://site.test/x?y Basic bWU6cHc=")
	o.get("https://inner.wide.test", "private address")
	o.get("https://outer.wide.test", "hello")
	o.wantTraffic("inner.wide.test outer.wide.test", "proxy.test:3128 proxy.test:3128 proxy.test:3128")
}

func TestAFailingProxyIsNotBypassed(t *testing.T) {
	o := newOutside(t, "site.test")
	o.opts.Network.Proxy = func(*url.URL) (*url.URL, error) { return url.Parse("http://me:hunter2@proxy.test:3128") }
	answer := o.start().do("GET", "https://site.test")
	if contains(t, answer, "through the proxy proxy.test:3128"); strings.Contains(answer, "hunter2") {
		t.Error("the proxy's password reached the sandbox")
	}
	o.wantTraffic("", "proxy.test:3128")
}

func TestAProxyMaySpeakTLSOrSOCKS(t *testing.T) {
	for scheme, greet := range map[string]func(o *outside, conn net.Conn) (net.Conn, string){
		"https": func(o *outside, conn net.Conn) (net.Conn, string) {
			conn = tls.Server(conn, o.tls)
			r, err := http.ReadRequest(bufio.NewReader(conn))
			if err != nil {
				return conn, ""
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			return conn, r.RequestURI
		},
		"socks5": func(_ *outside, conn net.Conn) (net.Conn, string) {
			request := make([]byte, 7+len("site.test"))
			_, _ = io.ReadFull(conn, request[:3])
			_, _ = conn.Write([]byte{5, 0})
			_, _ = io.ReadFull(conn, request)
			_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
			return conn, fmt.Sprintf("%s:%d", request[5:len(request)-2], binary.BigEndian.Uint16(request[len(request)-2:]))
		},
	} {
		o := newOutside(t, "site.test")
		o.servers["3128"] = o.listen(func(conn net.Conn) {
			if conn, target := greet(o, conn); target == "site.test:443" {
				if site, err := net.Dial("tcp", o.servers["443"]); err == nil {
					channel.Join(conn, site)
				}
			}
		})
		o.opts.Network.Proxy = func(*url.URL) (*url.URL, error) { return url.Parse(scheme + "://proxy.test:3128") }
		o.start().get("https://site.test", "hello")
		o.wantTraffic("", "proxy.test:3128")
	}
}
