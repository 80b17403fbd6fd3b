package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/gateway/rule"
)

const (
	realKey     = "sk-real-0123456789abcdef"
	placeholder = "a-placeholder"
)

func fixedKey(context.Context) (Key, error) {
	return Key{realKey, http.Header{"Account": {"acct-1"}}}, nil
}

// withKeys adds a route and a secret, and returns what their servers receive.
func (o *outside) withKeys() <-chan *http.Request {
	o.opts.Routes = []Route{{
		Name: "m", Upstream: &url.URL{Scheme: "https", Host: "model.test", Path: "/base/"},
		Requests: []string{"POST /v1/messages", "GET /v1/models/*"}, Placeholder: placeholder, Key: fixedKey,
	}}
	o.opts.Secrets = []Secret{
		{Hosts: []rule.Rule{{Host: "api.test"}}, Placeholder: placeholder, Key: fixedKey},
		{Hosts: []rule.Rule{{Host: "narrow.test"}}, Requests: []string{"GET /user"}, Placeholder: placeholder, Key: fixedKey},
	}
	received := make(chan *http.Request, 20)
	o.handler = func(w http.ResponseWriter, r *http.Request) {
		received <- r
		w.Header().Set("Echo", r.Header.Get("Authorization"))
		fmt.Fprint(w, "bad key: ", r.Header.Get("Authorization"))
	}
	return received
}

func TestARouteSwapsTheKeyAndHidesItsEcho(t *testing.T) {
	o := newOutside(t)
	received := o.withKeys()
	answer := o.start().do("POST", "http://"+o.proxy+"/m/v1/messages?beta=true", "Authorization", "Bearer "+placeholder, "User-Agent", placeholder)
	r := <-received
	got := fmt.Sprintln(r.Host, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Account"), r.UserAgent())
	contains(t, got, "model.test /base/v1/messages?beta=true Bearer "+realKey+" acct-1 "+placeholder)
	contains(t, answer, "bad key: Bearer ****")
	log, _ := os.ReadFile(o.opts.Log.Path)
	if contains(t, string(log), "POST /v1/messages"); strings.Contains(answer+string(log), realKey) {
		t.Errorf("the key is in %s%s", answer, log)
	}
}

func TestARouteTakesOnlyListedRequests(t *testing.T) {
	o := newOutside(t)
	o.withKeys()
	o.start()
	for _, request := range []string{
		"GET /m/v1/messages", "POST /m/v1/keys", "GET /m/v1/models/../keys", "GET /m/v1/models/..", "GET /m/v1/models/%2e%2e",
		"GET /m/v1/models/a%2fb", "GET /m/v1/models/%252e%252e", "GET /m/v1/models/..;", "POST /m//v1/messages", "POST /other/v1/messages",
	} {
		contains(t, o.raw(request+" HTTP/1.1\r\nHost: x\r\nX-Api-Key: "+placeholder+"\r\n\r\n"), " 404 ")
	}
	contains(t, o.do("POST", "http://"+o.proxy+"/m/v1/messages", "X-Api-Key", "another"), "403")
	contains(t, o.do("GET", "http://"+o.proxy+"/m/v1/messages", "Upgrade", "websocket"), "426")
	o.wantTraffic("", "")
}

func TestARouteFollowsNoRedirectAndObeysDeny(t *testing.T) {
	o := newOutside(t, "@all")
	o.withKeys()
	o.handler = func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://other.test/", http.StatusTemporaryRedirect)
	}
	post := func() string { return o.do("POST", "http://"+o.proxy+"/m/v1/messages", "X-Api-Key", placeholder) }
	o.start()
	contains(t, post(), "307")
	if err := o.remembered().Deny([]rule.Rule{{Host: "model.test"}}); err != nil {
		t.Fatal(err)
	}
	contains(t, post(), "the rule to deny")
	o.wantTraffic("model.test", publicAddress+":443")
}

func TestARouteStreams(t *testing.T) {
	o := newOutside(t)
	o.withKeys()
	heard := make(chan struct{})
	o.handler = func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush()
		select { // a buffering gateway never gets past this
		case <-heard:
		case <-r.Context().Done():
		}
	}
	req, _ := http.NewRequest("POST", "http://"+o.start().proxy+"/m/v1/messages", strings.NewReader("{}"))
	req.Header.Set("X-Api-Key", placeholder)
	resp, err := o.client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	line, _ := bufio.NewReader(resp.Body).ReadString('\n')
	close(heard)
	contains(t, line, "data: first")
}

func TestFailuresOfARouteNameTheirCause(t *testing.T) {
	o := newOutside(t)
	o.withKeys()
	o.opts.Network.Roots = nil
	expired := o.opts.Routes[0]
	expired.Name, expired.Key = "expired", func(context.Context) (Key, error) { return Key{}, errors.New("login expired") }
	o.opts.Routes = append(o.opts.Routes, expired)
	o.start()
	contains(t, o.do("POST", "http://"+o.proxy+"/m/v1/messages", "X-Api-Key", placeholder), "its certificate is not trusted")
	contains(t, o.do("POST", "http://"+o.proxy+"/expired/v1/messages", "X-Api-Key", placeholder), "login expired")
}

func TestASecretGoesOnlyWhereItBelongs(t *testing.T) {
	o := newOutside(t, "@all")
	received := o.withKeys()
	o.start()
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("x:"+password))
	}
	for _, c := range []struct{ target, sent, want string }{
		{"https://api.test/?q=" + placeholder, "token " + placeholder, "token " + realKey},
		{"https://api.test/", basic(placeholder), basic(realKey)},
		{"https://narrow.test/user", placeholder, realKey},
		{"https://narrow.test/repos", placeholder, placeholder},
		{"http://api.test/", placeholder, placeholder},
		{"https://other.test/", placeholder, placeholder},
	} {
		answer := o.do("GET", c.target, "Authorization", c.sent)
		if r := <-received; r.Header.Get("Authorization") != c.want || strings.Contains(r.RequestURI, realKey) {
			t.Errorf("%s got %q at %s", c.target, r.Header.Get("Authorization"), r.RequestURI)
		}
		if strings.Contains(answer, realKey) || strings.Contains(answer, basic(realKey)) {
			t.Errorf("%s echoed the key: %s", c.target, answer)
		}
	}
	contains(t, o.do("TRACE", "https://api.test/", "Authorization", placeholder), "403")

	req, _ := http.NewRequest("GET", "https://api.test/", nil)
	req.Host = "other.test"
	resp, err := o.client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusForbidden {
		t.Errorf("a request for another host got %s", resp.Status)
	}
}

func TestOtherTLSIsUntouched(t *testing.T) {
	o := newOutside(t, "@all")
	o.withKeys()
	o.start()
	for host, ours := range map[string]bool{"api.test": true, "other.test": false} {
		resp, err := o.client().Get("https://" + host)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if signed := resp.TLS.PeerCertificates[0].CheckSignatureFrom(o.g.authority.cert) == nil; signed != ours {
			t.Errorf("%s: signed by the gateway: %v", host, signed)
		}
	}
}

func TestRedactionDoesNotDependOnHowABodyIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{realKey, realKey[:9], realKey[9:], "s", "k-", "\n"})).Draw(t, "pieces")
		var chunks []io.Reader
		for _, piece := range pieces {
			chunks = append(chunks, strings.NewReader(piece))
		}
		resp := &http.Response{Body: io.NopCloser(io.MultiReader(chunks...))}
		_ = newRedactor([]string{realKey}).response(resp)
		var got bytes.Buffer
		buf := make([]byte, rapid.IntRange(1, 40).Draw(t, "buffer"))
		if _, err := io.CopyBuffer(struct{ io.Writer }{&got}, resp.Body, buf); err != nil {
			t.Fatal(err)
		}
		if want := strings.ReplaceAll(strings.Join(pieces, ""), realKey, strings.Repeat("*", len(realKey))); got.String() != want {
			t.Fatalf("got %q, want %q", &got, want)
		}
	})
}
