package channel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
)

type reply[T any] struct {
	Value T      `json:"value"`
	Error string `json:"error,omitempty"`
}

// Call sends a request to a service that answers once.
func Call[Reply any](ctx context.Context, s *Session, service string, request any) (Reply, error) {
	var r reply[Reply]
	stream, err := s.Open(service, request)
	if err != nil {
		return r.Value, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(longAgo) })()
	if err := stream.Receive(&r); err != nil {
		return r.Value, fmt.Errorf("no answer to %s: %w", service, errors.Join(ctx.Err(), err))
	}
	if r.Error != "" {
		return r.Value, errors.New(r.Error)
	}
	return r.Value, nil
}

// Answer makes the handler of a service that is used with Call.
func Answer[Request, Reply any](answer func(Request) (Reply, error)) Handler {
	return func(conn net.Conn, body json.RawMessage) {
		var request Request
		var r reply[Reply]
		err := json.Unmarshal(body, &request)
		if err == nil {
			r.Value, err = answer(request)
		}
		if err != nil {
			r.Error = err.Error()
		}
		_ = writeMessage(conn, r) // the caller has gone
	}
}
