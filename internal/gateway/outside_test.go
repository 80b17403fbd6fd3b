package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"paddock/internal/gateway/rule"
)

// An outside is a made-up network. Every dial ends at one of the test's own
// servers, whatever address it names.
type outside struct {
	t       *testing.T
	opts    Options
	rulings []Ruling
	g       *Gateway
	proxy   string           // the gateway's address
	handler http.HandlerFunc // of every site
	tls     *tls.Config      // of every site
	servers map[string]string

	mu      sync.Mutex // guards the fields below
	names   map[string][]string
	lookups []string
	dials   []string
}

const publicAddress = "203.0.113.7"

// newOutside takes rules to allow, and with a leading ! to deny.
func newOutside(t *testing.T, rules ...string) *outside {
	o := &outside{t: t, names: map[string][]string{}}
	o.handler = func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "hello from "+r.Host) }
	for _, text := range rules {
		text, deny := strings.CutPrefix(text, "!")
		o.rulings = append(o.rulings, Ruling{Rule: mustRule(t, text), Deny: deny, Source: "the test"})
	}
	ca, err := newAuthority()
	if err != nil {
		t.Fatal(err)
	}
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { o.handler(w, r) })
	plain, secure := httptest.NewServer(site), httptest.NewUnstartedServer(site)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{GetCertificate: func(h *tls.ClientHelloInfo) (*tls.Certificate, error) { return ca.certify(h.ServerName) }}
	o.tls = secure.TLS.Clone()
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	o.servers = map[string]string{"80": plain.Listener.Addr().String(), "443": secure.Listener.Addr().String()}

	roots := x509.NewCertPool()
	roots.AddCert(ca.cert)
	dir := t.TempDir()
	o.opts = Options{
		Log: &Log{Path: filepath.Join(dir, "net.log"), Run: "test"},
		Network: Network{Dial: o.dial, Lookup: o.lookup, Roots: roots, Own: func() ([]net.Addr, error) {
			return []net.Addr{&net.IPNet{IP: net.ParseIP("198.51.100.1")}}, nil
		}},
	}
	return o
}

func mustRule(t *testing.T, text string) rule.Rule {
	t.Helper()
	r, err := rule.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (o *outside) remembered() *Remembered {
	return &Remembered{Path: filepath.Join(filepath.Dir(o.opts.Log.Path), "rules.json")}
}

func (o *outside) start() *outside {
	if o.opts.Policy == nil {
		o.opts.Policy = NewPolicy(o.rulings, o.remembered(), func() []rule.Rule { return nil })
	}
	var err error
	if o.g, err = New(o.opts); err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { o.g.Close() })
	o.proxy = o.listen(o.g.ServeProxy)
	return o
}

// listen starts a server of the test's own, and returns its address.
func (o *outside) listen(serve func(net.Conn)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return l.Addr().String()
}

func (o *outside) point(name string, addresses ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.names[name] = addresses
}

func (o *outside) lookup(_ context.Context, _, name string) (addrs []netip.Addr, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lookups = append(o.lookups, name)
	texts, known := o.names[name]
	if !known {
		texts = []string{publicAddress}
	}
	for _, text := range texts {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (o *outside) dial(_ context.Context, _, address string) (net.Conn, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dials = append(o.dials, address)
	_, port, _ := net.SplitHostPort(address)
	if o.servers[port] == "" {
		return nil, errors.New("connection refused")
	}
	return net.Dial("tcp", o.servers[port])
}

func (o *outside) wantTraffic(lookups, dials string) {
	o.t.Helper()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Equal(o.lookups, strings.Fields(lookups)) || !slices.Equal(o.dials, strings.Fields(dials)) {
		o.t.Errorf("looked up %q and dialled %q; want %q and %q", o.lookups, o.dials, lookups, dials)
	}
}

// client is a program inside, which trusts what a sandbox would.
func (o *outside) client() *http.Client {
	roots := x509.NewCertPool()
	if o.opts.Network.Roots != nil {
		roots = o.opts.Network.Roots.Clone()
	}
	roots.AppendCertsFromPEM(o.g.Authority())
	return &http.Client{
		Transport: &http.Transport{
			Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: o.proxy}),
			TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// do returns all that the client learns: status, headers and body, or the error.
func (o *outside) do(method, target string, headers ...string) string {
	o.t.Helper()
	req, err := http.NewRequest(method, target, nil)
	if err != nil {
		o.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := o.client().Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	var all strings.Builder
	all.WriteString(resp.Status + "\n")
	_ = resp.Header.Write(&all)
	_, _ = io.Copy(&all, resp.Body)
	return all.String()
}

func (o *outside) get(target, want string) {
	o.t.Helper()
	contains(o.t, o.do("GET", target), want)
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q; want it to hold %q", got, want)
	}
}

// raw sends text to the proxy, ends its writing half, and returns the answer.
func (o *outside) raw(text string) string {
	o.t.Helper()
	conn := o.open(o.proxy)
	_, _ = io.WriteString(conn, text)
	_ = conn.(*net.TCPConn).CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func (o *outside) open(address string) net.Conn {
	o.t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		o.t.Fatal(err)
	}
	o.t.Cleanup(func() { conn.Close() })
	return conn
}

// direct connects as a program does that ignores the proxy.
func (o *outside) direct(host string, port uint16) net.Conn {
	return o.open(o.listen(func(conn net.Conn) { o.g.ServeDirect(conn, host, port) }))
}

func (o *outside) logged() []Entry {
	o.t.Helper()
	entries, err := o.opts.Log.Read()
	if err != nil {
		o.t.Fatal(err)
	}
	return entries
}
