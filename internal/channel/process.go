package channel

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrGuestGone reports a sandbox that ended before its process did.
var ErrGuestGone = errors.New("the sandbox ended unexpectedly")

// A StartError reports a program that the guest could not start.
type StartError struct {
	Reason string
	Status int // 127 if it was not found, else 126
}

func (e *StartError) Error() string { return e.Reason }

// Exec describes a process to run inside a sandbox.
type Exec struct {
	Args []string
	Env  []string
	Dir  string

	// A descriptor whose field is nil is connected to Terminal, if there is
	// one. Otherwise a nil Stdin is empty, a nil Stdout is discarded, and a
	// nil Stderr shares Stdout's pipe, which keeps their order.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       *Terminal

	// OnStop, if set, is called from Wait each time the process is suspended.
	OnStop func()
}

// A Terminal is the far end of a private PTY.
type Terminal struct {
	Keys   io.Reader // may be nil
	Screen io.Writer
	Size   Size
}

// A Process is one that a guest runs.
type Process struct {
	control *Stream
	onStop  func()
	output  sync.WaitGroup
	pipes   []*Stream

	mu       sync.Mutex // guards writeErr
	writeErr error
}

// Start runs a process in the guest. The goroutine that reads e's input ends
// only once a Read returns.
func (s *Session) Start(e Exec) (_ *Process, err error) {
	p := &Process{onStop: e.OnStop}
	pipe := func(in io.Reader, out io.Writer) uint32 {
		stream, openErr := s.OpenPipe()
		if openErr != nil {
			err = openErr
			return 0
		}
		p.connect(stream, in, out)
		return stream.StreamID()
	}
	cmd := Command{Args: Convert[Raw](e.Args), Env: Convert[Raw](e.Env), Dir: Raw(e.Dir)}
	if t := e.Terminal; t != nil {
		cmd.Terminal, cmd.Size = pipe(t.Keys, t.Screen), t.Size
		cmd.Stdio = [3]uint32{cmd.Terminal, cmd.Terminal, cmd.Terminal}
	} else if e.Stdout == nil {
		e.Stdout = io.Discard
	}
	if e.Stdin != nil || e.Terminal == nil {
		cmd.Stdio[0] = pipe(e.Stdin, nil)
	}
	if e.Stdout != nil {
		cmd.Stdio[1] = pipe(nil, e.Stdout)
	}
	if e.Stderr != nil {
		cmd.Stdio[2] = pipe(nil, e.Stderr)
	} else if e.Terminal == nil {
		cmd.Stdio[2] = cmd.Stdio[1]
	}
	if err == nil {
		p.control, err = s.Open(ServiceExec, cmd)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrGuestGone, err)
	}
	return p, nil
}

// connect feeds stream from in and empties it into out. Closing the stream
// tells the guest that the input has ended, or that the output has no reader.
func (p *Process) connect(stream *Stream, in io.Reader, out io.Writer) {
	p.pipes = append(p.pipes, stream)
	switch {
	case in != nil:
		go func() {
			_, _ = io.Copy(stream, in) // a failed read ends the input too
			stream.Close()
		}()
	case out == nil:
		stream.Close()
	}
	if out == nil {
		return
	}
	p.output.Go(func() {
		_, err := io.Copy(out, stream)
		if err == nil {
			return
		}
		stream.Close()
		// A process learns of a closed pipe or terminal by a signal. Any other
		// failure, such as a full disk, only the host can report.
		if !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.EIO) {
			p.mu.Lock()
			p.writeErr = err
			p.mu.Unlock()
		}
		_, _ = io.Copy(io.Discard, stream)
	})
}

// Signal sends sig to the process's group.
func (p *Process) Signal(sig syscall.Signal) error {
	return p.control.Send(Control{Signal: unix.SignalName(sig)})
}

// Resize changes the size of the process's terminal.
func (p *Process) Resize(size Size) error { return p.control.Send(Control{Resize: &size}) }

// Wait returns the exit status, once all output has been written.
func (p *Process) Wait() (int, error) {
	defer func() {
		p.control.Close()
		for _, stream := range p.pipes {
			stream.Close()
		}
	}()
	var e Event
	for !e.Exited {
		e = Event{}
		if err := p.control.Receive(&e); err != nil {
			return 0, ErrGuestGone
		}
		if e.Stopped && p.onStop != nil {
			p.onStop()
		}
	}
	p.output.Wait()
	status := int(uint8(e.Status))
	if e.Error != "" {
		return status, &StartError{e.Error, status}
	}
	if p.writeErr != nil {
		return status, fmt.Errorf("writing the output: %w", p.writeErr)
	}
	return status, nil
}
