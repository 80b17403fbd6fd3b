package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
)

// minSecret spares stand-ins such as "none", which local models take as a key,
// and which would be starred out of their answers.
const minSecret = 16

// A redactor stars out the keys that a server echoes, as error messages often
// do. Lengths stay as they are.
type redactor struct{ secrets [][]byte }

func newRedactor(secrets []string) (r redactor) {
	for _, s := range secrets {
		if len(s) >= minSecret {
			r.secrets = append(r.secrets, []byte(s))
		}
	}
	return r
}

func (r redactor) star(b []byte) []byte {
	for _, secret := range r.secrets {
		if bytes.Contains(b, secret) {
			b = bytes.ReplaceAll(b, secret, bytes.Repeat([]byte{'*'}, len(secret)))
		}
	}
	return b
}

func (r redactor) text(s string) string { return string(r.star([]byte(s))) }

func (r redactor) header(h http.Header) {
	for _, values := range h {
		for i, value := range values {
			values[i] = r.text(value)
		}
	}
}

// headers covers those of interim responses too.
func (r redactor) headers(w http.ResponseWriter) http.ResponseWriter { return redactedWriter{w, r} }

type redactedWriter struct {
	http.ResponseWriter
	r redactor
}

func (w redactedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w redactedWriter) WriteHeader(status int) {
	w.r.header(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

func (r redactor) response(resp *http.Response) error {
	if r.header(resp.Header); len(r.secrets) > 0 && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &redactedBody{r: r, resp: resp, from: resp.Body}
	}
	return nil
}

// A redactedBody holds back only bytes that may be the start of a key, so a
// stream of events passes without delay.
type redactedBody struct {
	r       redactor
	resp    *http.Response
	from    io.ReadCloser
	pending []byte
	ready   int // how much of pending is safe
	err     error
}

func (b *redactedBody) Read(p []byte) (int, error) {
	for b.ready == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.from.Read(p)
		b.pending = b.r.star(append(b.pending, p[:n]...))
		b.ready = len(b.pending) - b.r.unfinished(b.pending)
		if errors.Is(b.err, io.EOF) {
			b.ready = len(b.pending)
			b.r.header(b.resp.Trailer)
		}
	}
	n := copy(p, b.pending[:b.ready])
	b.pending, b.ready = b.pending[:copy(b.pending, b.pending[n:])], b.ready-n
	if b.ready > 0 {
		return n, nil
	}
	return n, b.err
}

func (b *redactedBody) Close() error { return b.from.Close() }

// unfinished returns the length of the longest end of b that begins a key.
func (r redactor) unfinished(b []byte) (longest int) {
	for _, secret := range r.secrets {
		for n := min(len(b), len(secret)-1); n > longest; n-- {
			if bytes.HasSuffix(b, secret[:n]) {
				longest = n
			}
		}
	}
	return longest
}
