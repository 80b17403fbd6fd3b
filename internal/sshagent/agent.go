// Package sshagent lends a sandbox the user's ssh agent and ssh settings, but no
// key and no say over the agent.
package sshagent

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// The messages of the agent's protocol.
const (
	failure   = 5
	listKeys  = 11
	sign      = 13
	extension = 27
)

const maxMessage = 256 << 10 // as OpenSSH

// Relay passes a client's requests to the agent, until either closes. Only
// listing and signing pass: other requests remove keys, lock the agent, or make
// it load a library. With commitsOnly, it signs nothing that would log in.
func Relay(client, agent io.ReadWriter, commitsOnly bool) {
	for {
		request, err := read(client)
		if err != nil {
			return
		}
		reply := []byte{failure}
		if allowed(request, commitsOnly) {
			if err = write(agent, request); err == nil {
				reply, err = read(agent)
			}
		}
		if err != nil || write(client, reply) != nil {
			return
		}
	}
}

func allowed(request []byte, commitsOnly bool) bool {
	first, rest := field(request[1:])
	switch request[0] {
	case listKeys:
		return true
	case sign:
		data, _ := field(rest)
		return !commitsOnly || bytes.HasPrefix(data, []byte("SSHSIG\x00\x00\x00\x03git"))
	case extension:
		// It tells the agent the destination, for keys that are limited to some.
		return string(first) == "session-bind@openssh.com"
	}
	return false
}

// field splits off a string that has its length first.
func field(b []byte) (text, rest []byte) {
	if len(b) < 4 || int64(binary.BigEndian.Uint32(b)) > int64(len(b)-4) {
		return nil, nil
	}
	end := 4 + binary.BigEndian.Uint32(b)
	return b[4:end], b[end:]
}

func read(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxMessage {
		return nil, errors.New("a message of the ssh agent has a bad size")
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

func write(w io.Writer, message []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	return err
}
